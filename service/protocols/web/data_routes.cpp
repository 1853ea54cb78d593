// The caller's data sets, and its cache of inputs.
#include "service/formats/json/data_json.h"
#include "service/protocols/web/api_routes.h"
#include "service/protocols/web/responding.h"

namespace besd {

namespace {

void get_data(const Service& service, const SharedVisit& visit) {
  refuse_any_parameter(*visit);
  visit->respond(json_response(200, data_listing_json(service.data(visit->caller))));
}

void delete_data(const Service& service, const SharedVisit& visit) {
  refuse_any_input(*visit);
  const std::string id = visit->parameters.at("data");
  const auto make_response = [id](MaybeCount bytes) {
    return json_response(200, data_removal_json(id, bytes));
  };
  service.remove_data(visit->caller, id, responding_with<MaybeCount>(visit, make_response));
}

}  // namespace

std::vector<Route> data_routes(const Service& service, WorkerPools& pools) {
  return {
      {"GET", "/api/v1/data", Route::needs_login, "data",
       [&](const SharedVisit& visit) { get_data(service, visit); }, &pools.listings},
      {"DELETE", "/api/v1/data/{data}", Route::needs_login, "data",
       [&](const SharedVisit& visit) { delete_data(service, visit); }},
  };
}

}  // namespace besd
