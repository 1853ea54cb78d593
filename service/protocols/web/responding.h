// What the JSON routes share: reading a request's parts, and answering a call to the service.
#pragma once

#include "common/json.h"
#include "common/log.h"
#include "service/core/service/service.h"
#include "service/protocols/routes/route.h"

namespace besd {

// Each of these functions throws a Refusal.
ActivityId id_in_path(const Service& service, const Visit& visit);
void refuse_any_parameter(const Visit& visit);
// An empty body is an empty object. The route takes no parameters.
Json object_in_body(const Visit& visit);
// For a route that takes nothing but its path.
void refuse_any_input(const Visit& visit);

Response json_response(int status, const Json& body);
// For a request whose path names the activity: an unknown activity then means that there is no such resource.
Refusal as_about_the_path(const Refusal& refusal);

// The reply that responds with what `make` makes of a result, or with the error.
template <class T, class Make>
Reply<T> responding_with(const SharedVisit& visit, const Make& make) {
  return [visit, make](Answer<T> answer) {
    if (!answer) {
      const bool is_about_one = visit->parameters.contains("id");
      return visit->respond(
          refusal_response(is_about_one ? as_about_the_path(answer.error()) : answer.error()));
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

// For a call about several activities that was given only the activity in the path. Throws the answer's
// Refusal.
template <class T>
T only_answer(Answers<T> answers) {
  if (!answers.front()) throw as_about_the_path(answers.front().error());
  return std::move(*answers.front());
}

}  // namespace besd
