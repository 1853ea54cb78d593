// bes report: totals as a table, CSV or JSON.
#include <iostream>

#include "client/commands.h"
#include "client/output.h"
#include "common/failure.h"
#include "service/formats/json/use_json.h"

namespace besd {

namespace {

// A spreadsheet runs a cell that starts like a formula, and turns "007" or "1e5" into a number. An apostrophe
// keeps either as text.
std::string csv_text(const std::string& name) {
  std::string text = printable(name);
  const std::string_view start = trim(text).substr(0, 1);
  if (start.find_first_of("=+-@.'0123456789") != std::string::npos) text.insert(0, "'");
  return '"' + replace_all(text, "\"", "\"\"") + '"';
}

void print_csv(const UseReport& report) {
  std::string text = name_of(report.by) + ",jobs";
  for_each_row(report_figures, [&](const auto& figure) { text.append(",").append(figure.name); });
  for (const ReportRow& row : report.rows) {
    text += fmt::format("\n{},{}", csv_text(row.key), row.jobs);
    for_each_row(report_figures, [&](const auto& figure) {
      text += ',';
      if (const auto seconds = row.*figure.value) text += fmt::format("{:.3f}", *seconds);
    });
  }
  std::cout << text << '\n';
}

std::string hours_text(std::optional<double> seconds) {
  if (!seconds) return "";
  const double hours = *seconds / 3600;
  return fmt::format("{:.{}f}", hours, hours > 0 && hours < 1 ? 4 : 1);
}

std::string part_text(std::optional<double> part, std::optional<double> whole) {
  if (whole.value_or(0) <= 0) return "";
  return fmt::format("{:.0f}%", std::min(100.0, 100 * part.value_or(0) / *whole));
}

void print_report_table(const UseReport& report) {
  constexpr auto headings = std::to_array<const char*>({"USER", "OWNER", "PROJECT"});
  Table table({headings.at(static_cast<size_t>(report.by)), ">JOBS", ">CPU HOURS", ">USED", ">MEASURED",
               ">GPU HOURS", ">USED", ">MEASURED"});
  for (const ReportRow& row : report.rows) {
    table.add({row.key, std::to_string(row.jobs), hours_text(row.processors_allocated),
               hours_text(row.processors_used), part_text(row.processors_measured, row.processors_allocated),
               hours_text(row.gpus_allocated), hours_text(row.gpus_used),
               part_text(row.gpus_measured, row.gpus_allocated)});
  }
  table.print();
  say(fmt::format("from {} until {}", format_time(report.since), format_time(report.until)));
}

}  // namespace

int show_report(const GlobalOptions& global, const ReportOptions& options) {
  if (global.json && options.csv) fail("give either --json or --csv");
  const auto bound = [](const std::string& text) { return text.empty() ? "" : moment(text); };
  const UseReport report =
      RemoteService(global).use_report(lower(options.by), bound(options.since), bound(options.until));
  if (global.json) {
    std::cout << json_text(report_json(report)) << '\n';
  } else if (options.csv) {
    print_csv(report);
  } else {
    print_report_table(report);
  }
  return 0;
}

}  // namespace besd
