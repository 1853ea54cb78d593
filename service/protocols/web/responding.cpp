#include "service/protocols/web/responding.h"

#include "service/formats/json/json_fields.h"
#include "service/protocols/jobs/submission.h"

namespace besd {

ActivityId id_in_path(const Service& service, const Visit& visit) {
  const std::string& text = visit.parameters.at("id");
  const auto named = answer_of([&] { return activity_named(service, visit.caller, text); });
  if (!named) throw as_about_the_path(named.error());
  const std::optional<ActivityId> id = *named;
  if (id.value_or(0) <= 0) refuse(Refusal::invalid, "{} is not a job's id", in_quotes(text));
  return id.value_or(0);
}

void refuse_any_parameter(const Visit& visit) {
  if (!visit.request.query.empty())
    refuse(Refusal::unsupported, "this route takes no parameters; leave the query out");
}

Json object_in_body(const Visit& visit) {
  refuse_any_parameter(visit);
  if (visit.request.body.empty()) return Json::object();
  try {
    return parse_request_object(visit.request.body);
  } catch (const std::runtime_error& error) {
    refuse_value("the body", error.what());
  }
}

void refuse_any_input(const Visit& visit) { refuse_unknown_fields(object_in_body(visit), {}); }

Response json_response(int status, const Json& body) {
  return {.status = status,
          .content_type = "application/json",
          .body = json_text(body) + "\n",
          .headers = {{"Cache-Control", "no-store"}}};
}

Refusal as_about_the_path(const Refusal& refusal) {
  return refusal.kind() == Refusal::unknown_activity ? refusal.because(Refusal::not_found) : refusal;
}

}  // namespace besd
