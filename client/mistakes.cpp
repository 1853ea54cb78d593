#include "client/mistakes.h"

#include <algorithm>
#include <iostream>
#include <numeric>

namespace besd {

namespace {

// The letters to add, drop or change.
size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      const size_t changed = diagonal + (letter == to[i - 1] ? 0 : 1);
      diagonal = row[i];
      row[i] = std::min({changed, row[i] + 1, row[i - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string nearest_name(std::string_view typed, const Strings& names) {
  const auto distance = [word = lower(typed)](const std::string& name) {
    return name.starts_with(word) ? 0 : edit_distance(word, name);
  };
  return names.empty() ? "" : std::ranges::min(names, {}, distance);
}

OutputWatch::OutputWatch() : real_(std::cout.rdbuf(this)) {}

OutputWatch::~OutputWatch() { std::cout.rdbuf(real_); }

int OutputWatch::overflow(int character) {
  has_printed_ = true;
  return real_->sputc(static_cast<char>(character));
}

std::streamsize OutputWatch::xsputn(const char* text, std::streamsize size) {
  if (size > 0) has_printed_ = true;
  return real_->sputn(text, size);
}

}  // namespace besd
