// How a route answers a call to the service.
#pragma once

#include "common/log.h"
#include "service/protocols/routes/route.h"

namespace besd {

// The reply that responds with what `make` makes of a result, or with the error.
template <class T, class Make>
Reply<T> responding_with(const SharedVisit& visit, const Make& make) {
  return [visit, make](Answer<T> answer) {
    if (!answer) {
      Response refused = refusal_response(answer.error());
      const bool path_names_nothing =
          answer.error().kind() == Refusal::unknown_activity && visit->parameters.contains("id");
      if (path_names_nothing) refused.status = 404;
      return visit->respond(std::move(refused));
    }
    Response response;
    try {
      response = make(std::move(*answer));
    } catch (const std::exception& error) {
      log_error("a request from {} failed: {}", visit->caller.source, error.what());
      response = error_response(500, error.what());
    }
    visit->respond(std::move(response));
  };
}

}  // namespace besd
