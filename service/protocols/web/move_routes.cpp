// The routes by which a client moves a waiting job to another service.
#include "service/formats/jsdl/job_writing.h"
#include "service/formats/json/json_fields.h"
#include "service/formats/json/json_view.h"
#include "service/protocols/web/api_routes.h"
#include "service/protocols/web/responding.h"

namespace besd {

namespace {

Reply<Answers<Activity>> responding_with_activity(const Service& service, const SharedVisit& visit) {
  return responding_with<Answers<Activity>>(visit, [&service](const Answers<Activity>& answers) {
    if (!answers.front()) return refusal_response(as_about_the_path(answers.front().error()));
    return json_response(200, lone_activity_json(*answers.front(), service.scheduler_contact()));
  });
}

void post_withdrawal(const Service& service, const SharedVisit& visit) {
  const Json body = object_in_body(*visit);
  refuse_unknown_fields(body, {"movedTo", "successor", "onlyIfUnconfirmed"});
  Withdrawal withdrawal;
  read_field(body, "movedTo", [&](const Json& value) { withdrawal.moved_to = plain_text_in(value); });
  read_field(body, "successor", [&](const Json& value) { withdrawal.successor = plain_text_in(value); });
  read_field(body, "onlyIfUnconfirmed",
             [&](const Json& value) { withdrawal.only_if_unconfirmed = flag_in(value); });
  service.withdraw(visit->caller, {id_in_path(service, *visit)}, std::move(withdrawal),
                   responding_with_activity(service, visit));
}

void post_confirmation(const Service& service, const SharedVisit& visit) {
  refuse_any_input(*visit);
  service.confirm(visit->caller, {id_in_path(service, *visit)}, responding_with_activity(service, visit));
}

void post_export(const Service& service, const SharedVisit& visit) {
  const Json body = object_in_body(*visit);
  refuse_unknown_fields(body, {"partition", "project", "qos"});
  SiteNames names;
  for (const auto& field : site_name_fields)
    read_field(body, field.first, [&](const Json& value) { names.*field.second = plain_text_in(value); });
  const ActivityId id = id_in_path(service, *visit);
  const ExportedJob job = only_answer<ExportedJob>(
      {answer_of([&] { return for_another_site(service.export_job(visit->caller, id), names); })});
  Json out{{"jsdl", job.jsdl},
           {"ownNames", job.own_names},
           {"dataIds", job.data},
           {"hasStdin", job.has_standard_input},
           {"takesVariables", job.takes_variables},
           {"wasUpdated", job.was_updated}};
  put(out, "submitKey", unless_empty(job.key));
  put(out, "inputDigest", unless_empty(job.input_digest));
  visit->respond(json_response(200, out));
}

}  // namespace

std::vector<Route> move_routes(const Service& service, WorkerPools& pools) {
  return {
      json_post(
          activity_path + "/withdraw", "withdraw",
          [&](const SharedVisit& visit) { post_withdrawal(service, visit); }, pools.parsing),
      json_post(
          activity_path + "/confirm", "confirm",
          [&](const SharedVisit& visit) { post_confirmation(service, visit); }, pools.parsing),
      json_post(
          activity_path + "/export", "export", [&](const SharedVisit& visit) { post_export(service, visit); },
          pools.listings, 0),
  };
}

}  // namespace besd
