// The JSON routes that keep no state. Each route reads its request, calls the service and writes the answer.
#pragma once

#include "service/core/service/service.h"
#include "service/protocols/auth/authenticator.h"
#include "service/protocols/routes/request_limits.h"
#include "service/protocols/routes/route.h"

namespace besd {

inline const std::string activity_path = "/api/v1/activities/{id}";

std::vector<Route> submit_routes(const Service& service, const RequestLimits& limits, WorkerPools& pools);
std::vector<Route> activity_routes(const Service& service, const RequestLimits& limits, WorkerPools& pools);
std::vector<Route> file_routes(const Service& service, WorkerPools& pools);
std::vector<Route> data_routes(const Service& service, WorkerPools& pools);
std::vector<Route> move_routes(const Service& service, WorkerPools& pools);
std::vector<Route> session_routes(const Service& service, WorkerPools& pools);
std::vector<Route> sign_on_routes(const Service& service, Authenticator& authenticator, WorkerPools& pools);
std::vector<Route> access_routes(const Service& service, const Authority& authority, WorkerPools& pools);

}  // namespace besd
