// The status page's files, which are built into the program, and /healthz.
#pragma once

#include "service/protocols/routes/route.h"

namespace besd {

std::vector<Route> status_page_routes();

}  // namespace besd
