// A table on the standard output, for people. Its cells are escaped before they are shown.
#pragma once

#include "common/text.h"

namespace besd {

class Table {
 public:
  // A heading that starts with '>' has its column aligned to the right.
  explicit Table(Strings headings) : headings_(std::move(headings)) {}
  // An empty cell, for a value that is not known, shows as "-".
  void add(const Strings& cells);
  // Adds the next cell, row by row.
  void add_cell(std::string_view cell);
  void print() const;
  size_t row_count() const { return ends_.size() / headings_.size(); }

  // One table of several, with a first column that has each one's name. Columns are matched by their
  // headings. `rows` chooses from the tables, by a table's place and a row's place.
  static Table of_several(const std::string& heading,
                          const std::vector<std::pair<std::string, const Table*>>& tables,
                          const std::vector<std::pair<size_t, size_t>>& rows);

 private:
  std::string_view cell(size_t index) const;

  Strings headings_;
  std::string cells_;  // All cells end to end, since a list can have a million cells.
  std::vector<size_t> ends_;
};

}  // namespace besd
