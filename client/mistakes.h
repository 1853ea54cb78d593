// What bes says when a command line is wrong, or a command fails.
#pragma once

#include <streambuf>

#include "common/text.h"

namespace besd {

// Empty if there are no names.
std::string nearest_name(std::string_view typed, const Strings& names);

// Stands in for the standard output's buffer while this object lives, to learn whether a command has printed
// anything.
class OutputWatch : private std::streambuf {
 public:
  OutputWatch();
  OutputWatch(const OutputWatch&) = delete;
  ~OutputWatch() override;

  bool has_printed() const { return has_printed_; }

 private:
  int overflow(int character) override;
  std::streamsize xsputn(const char* text, std::streamsize size) override;
  int sync() override { return real_->pubsync(); }

  std::streambuf* real_;
  bool has_printed_ = false;
};

}  // namespace besd
