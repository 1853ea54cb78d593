#include "common/text_table.h"

#include <algorithm>
#include <iostream>

#include <fmt/core.h>
#include <unistd.h>

#include "common/process.h"

namespace besd {

namespace {

// Counts characters, by leaving out the continuation bytes of UTF-8.
size_t width_of(std::string_view text) {
  return std::ranges::count_if(text, [](unsigned char c) { return (c & 0xC0) != 0x80; });
}

std::string coloured(const std::string& word) {
  static const bool wanted = isatty(STDOUT_FILENO) != 0 && environment_value("NO_COLOR").empty() &&
                             environment_value("TERM") != "dumb";
  static const std::map<std::string, int> colours{{"Running", 36}, {"Finished", 32}, {"Failed", 31},
                                                  {"Pending", 33}, {"Down", 31},     {"Draining", 33},
                                                  {"FAIL", 31},    {"pass", 32}};
  if (!wanted) return word;
  const auto colour = colours.find(word);
  if (colour == colours.end()) return word;
  return fmt::format("\x1b[{}m{}\x1b[0m", colour->second, word);
}

}  // namespace

void Table::add(Strings cells) {
  for (auto& cell : cells) cell = cell.empty() ? "-" : printable(cell);
  rows_.push_back(std::move(cells));
}

void Table::print() const {
  // One very long cell pushes only its own row to the right.
  constexpr size_t widest = 48;
  Strings titles;
  std::vector<size_t> widths;
  for (const auto& heading : headings_) {
    const std::string title = heading.starts_with('>') ? heading.substr(1) : heading;
    titles.push_back(title);
    widths.push_back(title.size());
  }
  for (const Strings& row : rows_) {
    for (size_t i = 0; i < row.size(); ++i)
      widths[i] = std::max(widths[i], std::min(widest, width_of(row[i])));
  }
  std::string text;
  const auto append = [&](const Strings& row) {
    for (size_t i = 0; i < row.size(); ++i) {
      const size_t padding = widths[i] - std::min(widths[i], width_of(row[i]));
      const bool right_aligned = headings_[i].starts_with('>');
      const bool has_colour = titles[i] == "STATE" || titles[i] == "RESULT";
      if (right_aligned) text.append(padding, ' ');
      text += has_colour ? coloured(row[i]) : row[i];
      if (i + 1 == row.size()) {
        text += '\n';
      } else {
        if (!right_aligned) text.append(padding, ' ');
        text += "  ";
      }
    }
  };
  append(titles);
  std::ranges::for_each(rows_, append);
  std::cout << text;
}

}  // namespace besd
