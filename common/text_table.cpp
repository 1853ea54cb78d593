#include "common/text_table.h"

#include <algorithm>
#include <iostream>
#include <span>

#include <fmt/format.h>
#include <unistd.h>

#include "common/process.h"

namespace besd {

namespace {

// Counts characters, by leaving out the continuation bytes of UTF-8.
size_t width_of(std::string_view text) {
  return std::ranges::count_if(text, [](unsigned char c) { return (c & 0xC0) != 0x80; });
}

// 0 for none.
int colour_of(std::string_view word) {
  static const bool wanted = isatty(STDOUT_FILENO) != 0 && environment_value("NO_COLOR").empty() &&
                             environment_value("TERM") != "dumb";
  static const std::map<std::string_view, int> colours{{"Running", 36}, {"Finished", 32}, {"Failed", 31},
                                                       {"Pending", 33}, {"Down", 31},     {"Draining", 33},
                                                       {"FAIL", 31},    {"pass", 32}};
  return wanted && colours.contains(word) ? colours.at(word) : 0;
}

struct Column {
  std::string_view title;
  size_t width = 0;
  bool is_right_aligned = false;
  bool has_colour = false;
  bool is_last = false;
};

void append_cell(std::string& text, const Column& column, std::string_view cell) {
  const size_t padding = column.width - std::min(column.width, width_of(cell));
  if (column.is_right_aligned) text.append(padding, ' ');
  if (const int colour = column.has_colour ? colour_of(cell) : 0; colour != 0) {
    text += fmt::format("\x1b[{}m{}\x1b[0m", colour, cell);
  } else {
    text += cell;
  }
  if (column.is_last) {
    text += '\n';
  } else {
    text.append(column.is_right_aligned ? 2 : padding + 2, ' ');
  }
}

}  // namespace

void Table::add(const Strings& cells) {
  for (size_t column = 0; column < headings_.size(); ++column) add_cell(cells.at(column));
}

void Table::add_cell(std::string_view cell) {
  if (cell.empty()) {
    cells_ += '-';
  } else if (is_plain_ascii(cell)) {
    cells_ += cell;
  } else {
    cells_ += printable(cell);
  }
  ends_.push_back(cells_.size());
}

std::string_view Table::cell(size_t index) const {
  const size_t start = index > 0 ? ends_[index - 1] : 0;
  return std::string_view(cells_).substr(start, ends_[index] - start);
}

Table Table::of_several(const std::string& heading,
                        const std::vector<std::pair<std::string, const Table*>>& tables,
                        const std::vector<std::pair<size_t, size_t>>& rows) {
  Strings headings{heading};
  for (const auto& [name, table] : tables) {
    auto last = headings.begin();
    for (const auto& own : table->headings_) {
      const auto known = std::ranges::find(headings, own);
      last = known != headings.end() ? known : headings.insert(std::next(last), own);
    }
  }
  Table joined(headings);
  for (const auto& [place, row] : rows) {
    const auto& [name, table] = tables.at(place);
    const Strings& own = table->headings_;
    joined.add_cell(name);
    for (const auto& wanted : std::span(headings).subspan(1)) {
      const auto column = static_cast<size_t>(std::ranges::find(own, wanted) - own.begin());
      joined.add_cell(column < own.size() ? table->cell(row * own.size() + column) : "");
    }
  }
  return joined;
}

void Table::print() const {
  // One very long cell pushes only its own row to the right.
  constexpr size_t widest = 48;
  std::vector<Column> columns;
  for (const std::string_view heading : headings_) {
    const std::string_view title = heading.substr(heading.starts_with('>') ? 1 : 0);
    columns.push_back({title, title.size(), heading.starts_with('>'), title == "STATE" || title == "RESULT"});
  }
  columns.back().is_last = true;
  for (size_t index = 0; index < ends_.size();) {
    for (Column& column : columns)
      column.width = std::max(column.width, std::min(widest, width_of(cell(index++))));
  }

  std::string text;
  for (const Column& column : columns) append_cell(text, column, column.title);
  for (size_t index = 0; index < ends_.size();) {
    for (const Column& column : columns) append_cell(text, column, cell(index++));
    if (text.size() < 64 << 10) continue;
    std::cout << text;
    text.clear();
  }
  std::cout << text;
}

}  // namespace besd
