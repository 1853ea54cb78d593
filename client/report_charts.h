// The bar charts of a report's page, in SVG. Each bar has a used, an unused and an unmeasured part.
#pragma once

#include "service/model/use/report.h"

namespace besd {

// The figures of one resource, in seconds.
struct Amount {
  std::optional<double> ReportRow::* allocated;
  std::optional<double> ReportRow::* measured;
  std::optional<double> ReportRow::* unused;
};

// The largest keys, with the rest in one bar.
std::string chart_by_key(const UseReport& report, const Amount& amount);
// A period with no row is an empty place.
std::string chart_by_period(const UseReport& report, const Amount& amount);

// Users' text, as it may stand in an element or an attribute.
std::string html_text(std::string_view text);
// "12,345.6".
std::string in_thousands(double number, int decimals);
std::string hours_for_page(double seconds);

}  // namespace besd
