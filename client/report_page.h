// A report as one page that can be mailed or printed. It has no script, and loads nothing.
#pragma once

#include "service/model/use/report.h"

namespace besd {

// `selection` says which jobs were asked for, and is empty for all.
std::string report_page(const UseReport& report, const std::string& selection);

}  // namespace besd
