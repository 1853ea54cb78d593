// The OpenAPI document of the routes under /api/v1. openapi.json has what no table of the code says.
#pragma once

#include "service/protocols/routes/route.h"

namespace besd {

std::string openapi_text(const std::string& prefix = "");
Route openapi_route();
// Throws unless the document has exactly the API's routes, so that neither can change without the other.
void check_against_openapi(const std::vector<Route>& routes);

}  // namespace besd
