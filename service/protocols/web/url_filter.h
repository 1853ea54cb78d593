// A filter from a URL's parameters, by the table of terms.
#pragma once

#include "service/model/filter/terms.h"
#include "service/model/use/report.h"

namespace besd {

// Lists only what `about` names: activities or nodes. Throws a Refusal for an unknown parameter or a bad
// value.
Filter read_url_filter(FilterTerm::About about, std::string_view query_string, size_t most_terms);
// "by=project&since=...&until=...", and any terms about activities.
ReportQuestion read_url_report_question(std::string_view query_string, size_t most_terms);
// The values of parameters that may each appear once. Throws a Refusal for any other parameter.
std::map<std::string, std::string> read_url_parameters(std::string_view query_string, const Strings& names);
// The seconds in "wait=60", or 0.
Count read_url_wait(std::string_view query_string);

}  // namespace besd
