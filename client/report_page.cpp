#include "client/report_page.h"

#include <fmt/format.h>

#include "client/report_charts.h"
#include "client/report_table.h"

namespace besd {

namespace {

constexpr const char* page_head = R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.45 system-ui, sans-serif; color: #1c2330; background: white; max-width: 80rem; margin: 2rem auto; padding: 0 1rem }
h1 { margin-bottom: .2rem }
h2 { margin-top: 2rem; font-size: 1.15rem }
.warning { background: #fff4d6; border-left: 4px solid #c98a00; padding: .5rem .8rem }
.tiles { display: flex; flex-wrap: wrap; gap: .8rem; margin: 1.2rem 0 }
.tiles div { border: 1px solid #d5dae3; border-radius: 6px; padding: .6rem 1rem }
.tiles b { display: block; font-size: 1.5rem }
.legend span { margin-right: 1.2rem; white-space: nowrap }
.legend i { display: inline-block; width: .8em; height: .8em; margin-right: .35em }
svg { width: 100%; max-width: 68rem; height: auto; font-size: 13px; break-inside: avoid }
.wide { overflow-x: auto }
table { border-collapse: collapse; font-size: 12px; width: 100% }
th, td { padding: .3rem; border-bottom: 1px solid #e3e7ee; text-align: right; vertical-align: bottom }
.key { text-align: left; overflow-wrap: anywhere; min-width: 5em }
tfoot { font-weight: bold }
footer { color: #555e6d; font-size: 13px; margin-top: 2rem }
* { print-color-adjust: exact }
</style>
)";

constexpr const char* page_foot = R"(<footer>
<p>A processor hour is one processor, held by a job for one hour, whether or not the job kept it busy. Used and unused hours
are given only for the part that was measured. A core's second thread does not count as unused unless the job asked for it.
Memory counts as used up to each job's peak. The share of capacity is of the nodes that the cluster has today. A wait runs from a
job's entering the queue to its start, and includes any time that it was held or waited for another job. A job that crosses an end of
the period counts for its time inside.</p>
<p>The command <code>bes jobs --wasting</code> lists the jobs that left the most unused, and <code>bes usage ID</code> says what each
should ask for next time.</p>
</footer>
</body>
</html>
)";

std::string tiles_of(const ReportRow& total) {
  std::string html;
  const auto add = [&](const std::string& figure, std::string_view meaning) {
    html += fmt::format("<div><b>{}</b>{}</div>\n", figure, meaning);
  };
  const auto add_unused = [&](std::optional<double> unused, std::optional<double> measured,
                              std::string_view of_what) {
    if (unused && measured > 0)
      add(fmt::format("{:.0f}%", 100 * *unused / *measured),
          fmt::format("of the measured {} hours were unused", of_what));
  };
  add(in_thousands(static_cast<double>(total.jobs), 0), "jobs");
  if (total.processors_allocated) add(hours_for_page(*total.processors_allocated), "processor hours");
  add_unused(total.processors_unused, total.processors_measured, "processor");
  if (total.gpus_allocated > 0) add(hours_for_page(total.gpus_allocated.value_or(0)), "GPU hours");
  add_unused(total.gpus_unused, total.gpus_measured, "GPU");
  if (total.capacity_share)
    add(fmt::format("{:.1f}%", 100 * *total.capacity_share), "of the processors' capacity");
  if (total.median_wait) add(human_duration(from_seconds(*total.median_wait)), "median wait");
  return "<div class=\"tiles\">\n" + html + "</div>\n";
}

std::string table_for_page(const UseReport& report) {
  const std::vector<ReportColumn> columns = columns_for(report);
  const Strings headings = key_headings(report);
  const auto row_of = [&](Strings keys, const ReportRow& row) {
    std::string html = "<tr>";
    keys.resize(headings.size(), " ");
    for (const auto& key : keys)
      html += "<td class=\"key\">" + html_text(key.empty() ? "(none)" : key) + "</td>";
    for (const ReportColumn& column : columns)
      html += "<td>" + unless_empty(column.cell(row)).value_or("–") + "</td>";
    return html + "</tr>\n";
  };
  std::string html = "<h2>All figures</h2>\n<div class=\"wide\"><table>\n<thead><tr>";
  for (const auto& heading : headings)
    html += "<th class=\"key\">" + upper(heading.substr(0, 1)) + heading.substr(1) + "</th>";
  for (const ReportColumn& column : columns) html += fmt::format("<th>{}</th>", column.title);
  html += "</tr></thead>\n<tbody>\n";
  for (const ReportRow& row : report.rows) html += row_of(key_cells(row), row);
  return html + "</tbody>\n<tfoot>" + row_of({"All"}, report.total) + "</tfoot>\n</table></div>\n";
}

}  // namespace

std::string report_page(const UseReport& report, const std::string& selection) {
  const std::string by = replace_all(names_of_keys(report.by), ",", " and ");
  std::string html = page_head;
  const std::string title = fmt::format("Use of the cluster{}, by {}",
                                        selection.empty() ? "" : " (" + html_text(selection) + ")", by);
  html += fmt::format("<title>{0}</title>\n</head>\n<body>\n<h1>{0}</h1>\n", title);
  html += fmt::format("<p>From {} until {}.</p>\n", local_time_text(report.period.since),
                      local_time_text(report.period.until));
  for (const auto& warning : warnings_about(report))
    html += "<p class=\"warning\">" + html_text(upper(warning.substr(0, 1)) + warning.substr(1)) + ".</p>\n";
  if (report.rows.empty()) return html + "<p>No job is known to have run in this period.</p>\n" + page_foot;

  html += tiles_of(report.total);
  const Amount processors{&ReportRow::processors_allocated, &ReportRow::processors_measured,
                          &ReportRow::processors_unused};
  const Amount gpus{&ReportRow::gpus_allocated, &ReportRow::gpus_measured, &ReportRow::gpus_unused};
  for (const auto& [name, amount] : {std::pair("Processor", processors), {"GPU", gpus}}) {
    if ((report.total.*amount.allocated).value_or(0) <= 0) continue;
    html += fmt::format("<h2>{} hours by {}</h2>\n", name, by) + chart_by_key(report, amount);
    if (report.per)
      html += fmt::format("<h2>{} hours in each {}</h2>\n", name, name_of(*report.per)) +
              chart_by_period(report, amount);
  }
  return html + table_for_page(report) + page_foot;
}

}  // namespace besd
