// One activity: its state, its description and its use, and cancelling, holding, releasing and updating it.
#include "service/formats/json/job_json.h"
#include "service/formats/json/json_view.h"
#include "service/formats/json/use_json.h"
#include "service/protocols/jobs/submission.h"
#include "service/protocols/web/api_routes.h"
#include "service/protocols/web/responding.h"
#include "service/protocols/web/url_filter.h"

namespace besd {

namespace {

Response activity_response(const Service& service, int status, const Activity& activity) {
  return json_response(status, lone_activity_json(activity, service.scheduler_contact()));
}

void get_activity(const Service& service, const SharedVisit& visit) {
  const ActivityId id = id_in_path(service, *visit);
  const Count wait_seconds = read_url_wait(visit->request.query);
  const Activity activity = only_answer(service.states(visit->caller, {id}));
  if (wait_seconds == 0 || activity.has_ended())
    return visit->respond(activity_response(service, 200, activity));

  const ActivityQuery its_end{.states = {State::finished, State::failed, State::cancelled},
                              .ids = {{id, id}}};
  const Filter filter{.given = true,
                      .want_activities = true,
                      .want_nodes = false,
                      .activities = its_end,
                      .wait_seconds = wait_seconds};
  using SharedAnswer = std::shared_ptr<const FilterAnswer>;
  const auto as_it_is_now = [&service, visit, activity](const SharedAnswer& /*ended_or_not*/) {
    return activity_response(service, 200,
                             service.states(visit->caller, {activity.id}).front().value_or(activity));
  };
  service.list(visit->caller, filter, responding_with<SharedAnswer>(visit, as_it_is_now));
}

// Whether submitting the fields would give the same job. The fields are taken as a client would get them.
bool say_it_all(const Json& fields, const JobReading& original) {
  if (original.sweep_size > 0 || !original.findings.all().empty()) return false;
  try {
    const JobRequest request = read_job_request(parse_json(json_text(fields)), JobPurpose::submit);
    JobSpec again = read_job(XmlDocument(make_job(request.options)).root()).spec;
    // A job with no name would be given a name, which is no loss.
    again.name = original.spec.name;
    again.script_name = original.spec.script_name;
    return encode(again) == encode(original.spec);
  } catch (const std::runtime_error&) {
    return false;
  }
}

void get_document(const Service& service, const SharedVisit& visit) {
  refuse_any_parameter(*visit);
  const DocumentedActivity found =
      only_answer(service.documents(visit->caller, {id_in_path(service, *visit)}));
  const XmlDocument jsdl = jsdl_of(found);
  Json out{{"id", found.activity.id}, {"jsdl", jsdl.root().serialise()}};
  const JobReading reading = read_job(jsdl.root());
  out["job"] = job_request_json(reading.spec);
  const AwaitedInputs inputs = service.inputs_of(visit->caller, found.activity.id);
  if (!inputs.files.empty()) out["job"]["in"] = inputs.files;
  if (!inputs.archives.empty()) out["job"]["inArchives"] = inputs.archives;
  if (!inputs.manifest.empty()) out["job"]["inManifest"] = inputs.manifest;
  out["errorsGoToOutput"] = service.sends_errors_to_output(visit->caller, found.activity.id);
  out["jobIsComplete"] = say_it_all(out["job"], reading);
  visit->respond(json_response(200, out));
}

void get_usage(const Service& service, const SharedVisit& visit) {
  refuse_any_parameter(*visit);
  const JobUse use = only_answer(service.job_use(visit->caller, {id_in_path(service, *visit)}));
  visit->respond(json_response(200, job_use_json(use)));
}

Reply<Answers<Activity>> responding_with_change(const Service& service, const SharedVisit& visit) {
  return responding_with<Answers<Activity>>(visit, [&service](const Answers<Activity>& answers) {
    const Answer<Activity>& answer = answers.front();
    if (answer) return activity_response(service, 200, *answer);
    if (answer.error().kind() == Refusal::eventually)
      return activity_response(service, 202, *answer.error().activity());
    return refusal_response(as_about_the_path(answer.error()));
  });
}

void cancel_activity(const Service& service, const SharedVisit& visit) {
  refuse_any_input(*visit);
  service.terminate(visit->caller, {id_in_path(service, *visit)}, responding_with_change(service, visit));
}

void set_hold(const Service& service, bool held, const SharedVisit& visit) {
  refuse_any_input(*visit);
  service.set_held(visit->caller, {id_in_path(service, *visit)}, held,
                   responding_with_change(service, visit));
}

void update_activity(const Service& service, const RequestLimits& limits, const SharedVisit& visit) {
  const JobChanges changes = changes_in(read_job_request(object_in_body(*visit), JobPurpose::update).options);
  service.update(visit->caller, {id_in_path(service, *visit)}, update_of(changes, limits.options),
                 responding_with_change(service, visit));
}

}  // namespace

std::vector<Route> activity_routes(const Service& service, const RequestLimits& limits, WorkerPools& pools) {
  return {
      {"GET", activity_path, Route::needs_login, "activity",
       [&](const SharedVisit& visit) { get_activity(service, visit); }},
      {"GET", activity_path + "/document", Route::needs_login, "document",
       [&](const SharedVisit& visit) { get_document(service, visit); }, &pools.listings},
      {"GET", activity_path + "/usage", Route::needs_login, "usage",
       [&](const SharedVisit& visit) { get_usage(service, visit); }, &pools.listings},
      json_post(
          activity_path + "/cancel", "cancel",
          [&](const SharedVisit& visit) { cancel_activity(service, visit); }, pools.parsing),
      json_post(
          activity_path + "/hold", "hold", [&](const SharedVisit& visit) { set_hold(service, true, visit); },
          pools.parsing),
      json_post(
          activity_path + "/release", "release",
          [&](const SharedVisit& visit) { set_hold(service, false, visit); }, pools.parsing),
      json_post(
          activity_path + "/update", "update",
          [&](const SharedVisit& visit) { update_activity(service, limits, visit); }, pools.parsing),
  };
}

}  // namespace besd
