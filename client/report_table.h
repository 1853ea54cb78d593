// A report's rows as cells for people, in a terminal or on a page.
#pragma once

#include "service/model/use/report.h"

namespace besd {

struct ReportColumn {
  const char* heading;                        // For a terminal.
  const char* title;                          // For a page.
  std::string (*cell)(const ReportRow& row);  // Empty if the figure is not known.
};

// Without the columns that no row has a figure for.
std::vector<ReportColumn> columns_for(const UseReport& report);
// The period, if there is one, and then the keys.
Strings key_headings(const UseReport& report);
Strings key_cells(const ReportRow& row);

std::string hours_text(std::optional<double> seconds);
// As this machine's clocks show it, such as "2026-11-01 00:00".
std::string local_time_text(Time time);
// Each is a sentence without its full stop. The first few gaps are named, and the rest are counted.
Strings warnings_about(const UseReport& report);

}  // namespace besd
