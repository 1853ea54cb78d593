// A table on the standard output, for people. Its cells are escaped before they are shown.
#pragma once

#include "common/text.h"

namespace besd {

class Table {
 public:
  // A heading that starts with '>' has its column aligned to the right.
  explicit Table(Strings headings) : headings_(std::move(headings)) {}
  // An empty cell, for a value that is not known, shows as "-".
  void add(Strings cells);
  void print() const;

 private:
  Strings headings_;
  std::vector<Strings> rows_;
};

}  // namespace besd
