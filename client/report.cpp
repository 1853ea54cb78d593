// bes report: totals as a table, CSV, JSON or a page.
#include <fcntl.h>

#include "client/clusters/questions.h"
#include "client/commands.h"
#include "client/output.h"
#include "client/report_page.h"
#include "client/report_table.h"
#include "common/failure.h"
#include "common/uri.h"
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

std::string report_csv(const UseReport& report, const std::string& cluster) {
  std::string text = cluster.empty() ? "" : "cluster,";
  text += join(key_headings(report), ",") + ",jobs";
  for_each_row(report_figures, [&](const auto& figure) { text.append(",").append(figure.name); });
  for (const ReportRow& row : report.rows) {
    text += '\n';
    if (!cluster.empty()) text += csv_text(cluster) + ',';
    if (report.per) text += row.period + ',';
    for (const auto& key : row.keys) text += csv_text(key) + ',';
    text += std::to_string(row.jobs);
    for_each_row(report_figures, [&](const auto& figure) {
      const bool is_share = std::string_view(figure.name).ends_with("Share");
      text += ',';
      if (const auto value = row.*figure.value)
        text += fmt::format("{:.{}f}", static_cast<double>(*value), is_share ? 9 : 3);
    });
  }
  return text + '\n';
}

Table report_as_table(const UseReport& report) {
  const std::vector<ReportColumn> columns = columns_for(report);
  Strings headings;
  for (const auto& key : key_headings(report)) headings.push_back(upper(key));
  const size_t key_count = headings.size();
  for (const ReportColumn& column : columns) headings.push_back(std::string(">") + column.heading);
  Table table(std::move(headings));
  const auto add = [&](Strings cells, const ReportRow& row) {
    cells.resize(key_count, " ");
    for (const ReportColumn& column : columns) cells.push_back(column.cell(row));
    table.add(cells);
  };
  for (const ReportRow& row : report.rows) add(key_cells(row), row);
  if (report.rows.size() > 1) add({"(all)"}, report.total);
  return table;
}

// For the page's heading, such as "project=physics".
std::string selection_text(const ActivitySelection& selection) {
  const std::string terms = activity_terms(selection);
  Strings parts;
  for (const auto term : words(terms, "&"))
    parts.push_back(term == "owner=" ? "the sender's own" : percent_decoded(term));
  return join(parts, ", ");
}

void write_page(const UseReport& report, const ReportOptions& options, Printout& out) {
  const std::string page = report_page(report, selection_text(options.selection));
  const bool is_to_file = !options.html_file.empty() && options.html_file != "-";
  if (is_to_file) write_all(open_file(options.html_file, O_WRONLY | O_CREAT | O_TRUNC, 0666).get(), page);
  if (!is_to_file) out.text = page;
}

Printout report_at(RemoteService& service, const ReportQuestion::Texts& question,
                   const ReportOptions& options, bool json) {
  const UseReport report = service.use_report(question, as_advanced_filter(options.selection));
  Printout out;
  if (json) {
    out.json = json_text(report_json(report));
    return out;
  }
  if (options.html) {
    write_page(report, options, out);
  } else if (options.csv) {
    out.text = report_csv(report, service.cluster());
  } else {
    out.table = report_as_table(report);
    out.notes.push_back(
        fmt::format("from {} until {}", format_time(report.period.since), format_time(report.period.until)));
  }
  if (report.rows.empty() && !options.csv)
    out.notes.push_back(fmt::format("no such job is known to have run from {} until {}",
                                    local_time_text(report.period.since),
                                    local_time_text(report.period.until)));
  std::ranges::move(warnings_about(report), std::back_inserter(out.notes));
  return out;
}

}  // namespace

int show_report(const GlobalOptions& global, const ReportOptions& options) {
  if (global.json && (options.csv || options.html)) fail("give only one of --json, --csv and --html");
  if (options.html && asks_several(global))
    fail("--html draws one cluster; choose it with --profile, or use --csv");
  const auto bound = [](const std::string& text) { return text.empty() ? "" : moment(text); };
  const std::string zone = options.per.empty() ? "" : Zone::local().text();
  const ReportQuestion::Texts question{lower(join(options.by, ",")), lower(options.per), zone,
                                       bound(options.since), bound(options.until)};
  const auto ask = [question, options, json = global.json](RemoteService& service) {
    return report_at(service, question, options, json);
  };
  return ask_services(global, {.list = "rows", .has_one_header = options.csv}, ask);
}

}  // namespace besd
