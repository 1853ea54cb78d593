#include "service/model/activity/parameter_table.h"

#include <algorithm>
#include <set>
#include <span>

#include "common/failure.h"

namespace besd {

namespace {

constexpr std::string_view table_separators = ",;\t|";
constexpr std::string_view name_letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";
constexpr size_t most_columns = 1000;
// Linux lets one variable have 128 KiB.
constexpr size_t longest_table_row = 100 << 10;

struct Cell {
  std::string text;
  bool is_quoted = false;

  bool is_blank() const { return trim(text).empty(); }
};

struct Record {
  size_t line = 0;
  std::vector<Cell> cells;

  size_t filled() const { return cells.size() - std::ranges::count_if(cells, &Cell::is_blank); }
  // Up to the last cell that holds anything.
  size_t width() const {
    return cells.rend() - std::find_if_not(cells.rbegin(), cells.rend(), std::mem_fn(&Cell::is_blank));
  }
};

// Reads RFC 4180 with any separator and line end.
class RecordReader {
 public:
  RecordReader(std::string_view text, char separator) : rest_(text), cell_ends_{separator, '\r', '\n'} {}

  // Nothing at the end. Rows that hold nothing are passed over.
  std::optional<Record> next() {
    while (!rest_.empty()) {
      Record record{line_, {next_cell()}};
      while (take(cell_ends_.substr(0, 1))) record.cells.push_back(next_cell());
      if (!take("\r\n") && !take("\n")) take("\r");
      ++line_;
      if (record.filled() > 0) return record;
    }
    return std::nullopt;
  }

 private:
  bool take(std::string_view start) {
    if (!rest_.starts_with(start)) return false;
    rest_.remove_prefix(start.size());
    return true;
  }

  std::string_view take_up_to(std::string_view ends) {
    const std::string_view part = rest_.substr(0, rest_.find_first_of(ends));
    rest_.remove_prefix(part.size());
    return part;
  }

  Cell next_cell() {
    const size_t start = rest_.find_first_not_of(' ');
    if (start == std::string_view::npos || rest_[start] != '"') return {std::string(take_up_to(cell_ends_))};
    rest_.remove_prefix(start + 1);
    std::string text(take_up_to("\""));
    while (take("\"\"")) text.append("\"").append(take_up_to("\""));
    if (!take("\"")) fail("line {}: a quote is never closed", line_);
    line_ += std::ranges::count(text, '\n');
    if (!trim(take_up_to(cell_ends_)).empty())
      fail("line {}: text follows a closing quote; put the whole value in quotes, and double those in it",
           line_);
    return {replace_all(text, "\r\n", "\n"), true};
  }

  std::string_view rest_;
  const std::string cell_ends_;
  size_t line_ = 1;
};

// The table as it is if one certain character separates its values.
class TableReading {
 public:
  TableReading(std::string_view text, char separator) {
    std::vector<Record> records;
    try {
      RecordReader reader(text, separator);
      while (auto record = reader.next()) records.push_back(std::move(*record));
      read(records);
    } catch (const std::runtime_error& error) {
      problem = error.what();
    }
    note_splits(records);
  }

  // The lowest is the likeliest. A separator that the file does not have gives one column of whole lines.
  auto rank() const {
    return std::tuple(!separates_, !problem.empty(), first_split_line_, -std::ssize(table.names));
  }

  // Whether both give a table of several columns from the same header.
  bool rivals(const TableReading& other) const {
    return problem.empty() && other.problem.empty() && table.names.size() > 1 &&
           other.table.names.size() > 1 && first_split_line_ == other.first_split_line_;
  }

  ParameterTable table;
  std::string problem;

 private:
  // A character that is neither in the first row nor in most of the others is only a part of some values.
  void note_splits(const std::vector<Record>& records) {
    const auto is_split = [](const Record& record) { return record.cells.size() > 1; };
    const auto first = std::ranges::find_if(records, is_split);
    if (first == records.end()) return;
    first_split_line_ = first->line;
    separates_ =
        first == records.begin() || 2 * std::ranges::count_if(records, is_split) >= std::ssize(records);
  }

  // A title fills one cell, above a wider table. One bare word right above the table could as well be the
  // header of a single column, and so could one beside a column of row numbers.
  static bool is_title(const Record& record, const Record& next) {
    const bool is_bare_word =
        record.cells.size() == 1 && record.cells[0].text.find_first_not_of(name_letters) == std::string::npos;
    const bool may_be_header = is_bare_word && next.line == record.line + 1 && next.filled() > 1;
    const bool heads_numbered_rows = record.cells[0].is_blank() && parse_number<Count>(next.cells[0].text);
    return record.filled() == 1 && !may_be_header && !heads_numbered_rows;
  }

  void read(std::span<const Record> records) {
    if (records.empty()) fail("it is empty; it needs a header, and a row for each element");
    const bool is_wide = std::ranges::any_of(records, [](const Record& one) { return one.filled() > 1; });
    while (is_wide && records.size() > 1 && is_title(records[0], records[1])) {
      table.title = records[0].cells[records[0].width() - 1].text;
      records = records.subspan(1);
    }
    read_header(with_name_for_row_labels(records));
    if (records.size() == 1) fail("it has only a header; add a row for each element");
    for (const Record& record : records.subspan(1)) read_row(record);
  }

  // pandas and R leave the first column, which has the rows' labels, without a name.
  static Record with_name_for_row_labels(std::span<const Record> records) {
    const auto has_label = [](const Record& row) { return !row.cells[0].is_blank(); };
    Record header = records[0];
    if (!has_label(header) && records.size() > 1 && std::ranges::all_of(records.subspan(1), has_label))
      header.cells[0].text = "row_label";
    return header;
  }

  void read_header(const Record& header) {
    if (header.width() > most_columns) fail("it has more than {} columns", most_columns);
    while (header.cells[margin_].is_blank()) ++margin_;
    std::set<std::string> seen;
    for (size_t column = margin_; column < header.width(); ++column) {
      const Cell& cell = header.cells[column];
      if (!cell.is_quoted && trim(cell.text) != cell.text) is_spaced_ = true;
      try {
        table.names.push_back(variable_for_heading(cell.text));
      } catch (const std::runtime_error& error) {
        fail("line {}, column {}: {}", header.line, column + 1, error.what());
      }
      if (!seen.insert(table.names.back()).second)
        fail("line {}: two columns are called {}; rename one", header.line, table.names.back());
    }
  }

  void read_row(const Record& record) {
    const size_t end = margin_ + table.names.size();
    if (record.cells.size() < end || record.width() > end)
      fail(
          "line {} has {} values, and the header names {}; give each row a value for each column, put quotes "
          "round a value with a separator in it, and take out any title or note",
          record.line, std::max(record.width(), std::min(record.cells.size(), end)), end);
    for (size_t column = 0; column < margin_; ++column) {
      if (!record.cells[column].is_blank())
        fail("line {}: column {} has a value, but no name in the header; name it", record.line, column + 1);
    }
    Strings& row = table.rows.emplace_back();
    size_t bytes = 0;
    for (size_t column = margin_; column < end; ++column) {
      const Cell& cell = record.cells[column];
      row.emplace_back(is_spaced_ && !cell.is_quoted ? trim(cell.text) : cell.text);
      bytes += table.names[column - margin_].size() + cell.text.size();
    }
    if (bytes > longest_table_row)
      fail("line {} has more than 100 KiB; send long values as files", record.line);
  }

  bool separates_ = false;
  size_t first_split_line_ = std::string::npos;
  size_t margin_ = 0;       // Empty columns to the left of the table.
  bool is_spaced_ = false;  // The header has spaces beside its separators, so they are no part of a value.
};

void require_table_text(std::string_view csv) {
  if (csv.starts_with("PK\x03\x04") || csv.starts_with("\xD0\xCF\x11\xE0"))
    fail("it is a workbook; save its sheet as CSV UTF-8");
  size_t number = 0;
  for (const auto line : lines(csv)) {
    ++number;
    if (clean_text(line) != line)
      fail("line {} is not plain text in UTF-8; save the file as CSV UTF-8", number);
  }
}

}  // namespace

std::string variable_for_heading(std::string_view heading) {
  if (trim(heading).empty()) fail("the column has no name; name it in the header");
  std::string name;
  for (const char letter : heading) name += contains(name_letters, {&letter, 1}) ? letter : ' ';
  const auto parts = words(name);
  name = join({parts.begin(), parts.end()}, "_");
  const bool is_ascii = std::ranges::all_of(heading, [](unsigned char letter) { return letter < 0x80; });
  if (name.empty() || !is_ascii || parse_number<int>(name.substr(0, 1)))
    fail(
        "{} cannot name a variable; the first row must name each column, starting with a letter and in ASCII",
        in_quotes(heading));
  // A shell sets most of these itself.
  static const auto reserved = words("PATH HOME IFS PWD PPID RANDOM SECONDS GROUPS LINENO OPTIND SHLVL");
  if (std::ranges::count(reserved, name) > 0 || name.starts_with("BES_") || name.starts_with("SLURM_"))
    fail("the job needs its own variable {}; give the column another name", name);
  return name;
}

ParameterTable ParameterTable::parse(std::string_view csv) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (csv.starts_with(byte_order_mark)) csv.remove_prefix(byte_order_mark.size());
  require_table_text(csv);
  // Excel may name the separator in a first line, as "sep=;".
  std::string_view separators = table_separators;
  if (csv.starts_with("sep=") && csv.find_first_of("\r\n") == 5) {
    separators = csv.substr(4, 1);
    csv.remove_prefix(5);
  }
  std::optional<TableReading> best;
  for (const char separator : separators) {
    TableReading reading(csv, separator);
    if (best && reading.rivals(*best))
      fail(
          "two different characters could separate its columns; name the right one in a first line, such as "
          "sep=;");
    if (!best || reading.rank() < best->rank()) best = std::move(reading);
  }
  if (!best.value().problem.empty()) fail("{}", best->problem);
  return std::move(best->table);
}

Variables ParameterTable::variables_of(size_t row) const {
  Variables variables;
  for (size_t column = 0; column < names.size(); ++column)
    variables[names[column]] = rows.at(row - 1).at(column);
  return variables;
}

std::string ParameterTable::text() const {
  std::string csv = "sep=,\n" + join(names, ",") + "\n";
  for (const Strings& row : rows) {
    Strings cells;
    for (const auto& value : row) {
      const bool is_plain = value.find_first_of(",\"\r\n") == std::string::npos;
      cells.push_back(is_plain ? value : '"' + replace_all(value, "\"", "\"\"") + '"');
    }
    csv += join(cells, ",") + "\n";
  }
  return csv;
}

}  // namespace besd
