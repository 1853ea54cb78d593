#include "client/report_table.h"

#include <ctime>

#include <fmt/format.h>

namespace besd {

namespace {

std::string percent_cell(std::optional<double> part) {
  if (!part) return "";
  return fmt::format("{:.{}f}%", 100 * *part, *part > 0 && *part < 0.1 ? 1 : 0);
}

std::string part_cell(std::optional<double> part, std::optional<double> whole) {
  if (whole.value_or(0) <= 0) return "";
  return fmt::format("{:.0f}%", std::min(100.0, 100 * part.value_or(0) / *whole));
}

std::string gibibyte_hours(std::optional<double> byte_seconds) {
  return byte_seconds ? hours_text(*byte_seconds / (1 << 30)) : "";
}

std::string wait_cell(std::optional<double> seconds) {
  return seconds ? human_duration(from_seconds(*seconds)) : "";
}

using Row = const ReportRow&;

// clang-format off
constexpr auto processor_columns = std::to_array<ReportColumn>({
    {"JOBS", "Jobs", [](Row row) { return std::to_string(row.jobs); }},
    {"CPU HOURS", "Processor hours", [](Row row) { return hours_text(row.processors_allocated); }},
    {"CPU USED", "Processor hours used", [](Row row) { return hours_text(row.processors_used); }},
    {"CPU UNUSED", "Processor hours unused", [](Row row) { return hours_text(row.processors_unused); }},
    {"MEASURED", "Part measured", [](Row row) { return part_cell(row.processors_measured, row.processors_allocated); }},
    {"SHARE", "Share of capacity", [](Row row) { return percent_cell(row.capacity_share); }},
});
constexpr auto gpu_columns = std::to_array<ReportColumn>({
    {"GPU HOURS", "GPU hours", [](Row row) { return hours_text(row.gpus_allocated); }},
    {"GPU UNUSED", "GPU hours unused", [](Row row) { return hours_text(row.gpus_unused); }},
    {"GPU MEASURED", "Part of GPUs measured", [](Row row) { return part_cell(row.gpus_measured, row.gpus_allocated); }},
    {"GPU SHARE", "Share of GPUs", [](Row row) { return percent_cell(row.gpu_capacity_share); }},
});
constexpr auto last_columns = std::to_array<ReportColumn>({
    {"GIB HOURS", "Memory, GiB hours", [](Row row) { return gibibyte_hours(row.memory_allocated); }},
    {"GIB UNUSED", "GiB hours unused", [](Row row) { return gibibyte_hours(row.memory_unused); }},
    {"MEDIAN WAIT", "Median wait", [](Row row) { return wait_cell(row.median_wait); }},
    {"P90 WAIT", "Nine in ten waited at most", [](Row row) { return wait_cell(row.p90_wait); }},
});
// clang-format on

}  // namespace

std::vector<ReportColumn> columns_for(const UseReport& report) {
  std::vector<ReportColumn> columns(processor_columns.begin(), processor_columns.end());
  if (report.total.gpus_allocated > 0) columns.insert(columns.end(), gpu_columns.begin(), gpu_columns.end());
  columns.insert(columns.end(), last_columns.begin(), last_columns.end());
  if (report.rows.empty()) return columns;
  std::erase_if(columns, [&](const ReportColumn& column) {
    return std::ranges::all_of(report.rows, [&](Row row) { return column.cell(row).empty(); });
  });
  return columns;
}

Strings key_headings(const UseReport& report) {
  Strings headings;
  if (report.per) headings.push_back(name_of(*report.per));
  for (const ReportKey key : report.by) headings.push_back(name_of(key));
  return headings;
}

Strings key_cells(const ReportRow& row) {
  Strings cells = row.keys;
  if (!row.period.empty()) cells.insert(cells.begin(), row.period);
  return cells;
}

std::string hours_text(std::optional<double> seconds) {
  if (!seconds) return "";
  const double hours = *seconds / 3600;
  return fmt::format("{:.{}f}", hours, hours > 0 && hours < 0.1 ? 4 : 1);
}

std::string local_time_text(Time time) {
  const std::time_t seconds = time.time_since_epoch() / 1s;
  std::tm fields{};
  std::array<char, 64> text{};
  std::strftime(text.data(), text.size(), "%Y-%m-%d %H:%M %Z", localtime_r(&seconds, &fields));
  return text.data();
}

Strings warnings_about(const UseReport& report) {
  constexpr size_t most_named = 5;
  Strings warnings;
  for (const Gap& gap : std::span(report.gaps).first(std::min(most_named, report.gaps.size()))) {
    warnings.push_back(fmt::format("jobs may be missing from {} until {}: {}",
                                   local_time_text(gap.period.since), local_time_text(gap.period.until),
                                   gap.why));
  }
  if (report.gaps.size() > most_named)
    warnings.push_back(
        fmt::format("there are {} more such gaps, which --json lists", report.gaps.size() - most_named));
  if (const MaybeCount jobs = report.total.jobs_with_unknown_gpus)
    warnings.push_back(
        fmt::format("the GPU hours leave out {} jobs whose GPUs Slurm did not record; for later jobs, "
                    "add gres/gpu to AccountingStorageTRES",
                    *jobs));
  return warnings;
}

}  // namespace besd
