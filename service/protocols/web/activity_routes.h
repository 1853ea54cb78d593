// The routes under /api/v1/activities/ID. A job's files move as plain bodies, and are never served as a page.
#pragma once

#include "service/core/service/service.h"
#include "service/protocols/routes/route.h"

namespace besd {

std::vector<Route> activity_routes(const Service& service, WorkerPools& pools);

}  // namespace besd
