// Submitting, previewing and rerunning. A job in JSON is written as JSDL and read again, so the job meets
// exactly the rules that a SOAP client's job does, and has a document for such clients.
#include <set>

#include "common/bytes.h"
#include "service/formats/json/job_json.h"
#include "service/formats/json/json_view.h"
#include "service/model/activity/job_folder.h"
#include "service/protocols/jobs/submission.h"
#include "service/protocols/web/api_routes.h"
#include "service/protocols/web/responding.h"

namespace besd {

namespace {

// Turns the errors of writing and parsing XML into refusals.
XmlDocument document_from(const std::function<std::string()>& write, const RequestLimits& limits) {
  try {
    const std::string jsdl = write();
    if (std::ssize(jsdl) > limits.description_bytes)
      refuse(Refusal::invalid,
             "as JSDL, the job has more than {} bytes (limits.body_bytes); send large texts as input files",
             limits.description_bytes);
    return XmlDocument(jsdl, static_cast<int>(limits.nesting));
  } catch (const Refusal&) {
    throw;
  } catch (const XmlError& error) {
    refuse_value("jsdl", fmt::format("line {}: {}", error.line, error.what()));
  } catch (const std::runtime_error& error) {
    throw Refusal(Refusal::invalid, error.what());
  }
}

void await_inputs(const JobRequest& request, Submission& submission) {
  JobSpec& spec = submission.spec;
  const auto await = [&](const std::string& name, const char* field) {
    submission.findings.note_origin(fmt::format("awaited_files.{}", spec.awaited_files.size()), {0, field});
    spec.awaited_files.push_back(name);
  };
  for (const auto& name : request.files) await(name, "in");
  for (const auto& name : request.archives) await(name, "inArchives");
  spec.awaited_archives = request.archives;
  if (!request.manifest.empty()) await(request.manifest, "inManifest");
  spec.awaited_manifest = request.manifest;
  if (request.standard_input) await(standard_input_name, "stdin");
}

Submission submission_for(const Visit& visit, const JobRequest& request, const XmlDocument& jsdl) {
  Submission submission = submission_of(read_job(jsdl.root()), jsdl.root());
  if (request.jsdl.empty()) submission.findings.rename_elements(field_behind);
  await_inputs(request, submission);
  submission.key = visit.request.idempotency_key;
  submission.input_digest = request.input_digest;
  if (submission.key && request.standard_input)
    submission.input_digest = sha256_hex(sha256_hex(*request.standard_input) + request.input_digest);
  submission.findings.note_origin("key", {0, "Idempotency-Key"});
  submission.findings.note_origin("input_digest", {0, "inputDigest"});
  submission.awaits_confirmation = request.awaits_confirmation;
  submission.moved_from = request.moved_from;
  submission.findings.note_origin("moved_from", {0, "movedFrom"});
  submission.contents = request.contents;
  submission.asks_scheduler = request.asks_scheduler;
  return submission;
}

Response created_response(const Receipt& receipt, const Strings& awaited, const std::string& prefix) {
  Json out{{"id", receipt.id}};
  if (receipt.is_repeat) out["repeated"] = true;
  if (!receipt.ignored.empty()) out["ignored"] = receipt.ignored;
  if (!awaited.empty()) out["awaited"] = std::set(awaited.begin(), awaited.end());
  Response response = json_response(201, out);
  response.headers.emplace_back("Location", fmt::format("{}/api/v1/activities/{}", prefix, receipt.id));
  return response;
}

// A job that lacks its input can never run, so it is cancelled. With a key, the same request can go on with
// the job.
void deliver_input(const Service& service, const SharedVisit& visit, ActivityId id, std::string input,
                   const Response& created) {
  // The job has been made, so its input is written even if the client has gone.
  Caller caller = visit->caller;
  caller.gone = {};
  const auto delivered = [&service, visit, id, created](const Answer<UploadProgress>& progress) {
    if (progress) return visit->respond(created);
    const auto refuse_request = [visit, why = progress.error()](const auto&...) {
      visit->respond(refusal_response(why));
    };
    if (visit->request.idempotency_key) return refuse_request();
    service.terminate(visit->caller, {id}, refuse_request);
  };
  service.write_file(caller, id, {.name = standard_input_name, .data = std::move(input), .last = true},
                     delivered);
}

JobRequest request_in_body(const Service& service, const Visit& visit, JobPurpose purpose) {
  JobRequest request = read_job_request(object_in_body(visit), purpose);
  replace_ids(request.options, [&](const std::string& id) {
    return id.starts_with(local_id_prefix)
               ? std::to_string(activity_named(service, visit.caller, id).value_or(0))
               : id;
  });
  return request;
}

void submit_request(const Service& service, const RequestLimits& limits, const SharedVisit& visit,
                    JobRequest request, const XmlDocument& jsdl) {
  Submission submission = submission_for(*visit, request, jsdl);
  settle_submission(submission, request.caller, limits.options);
  std::string().swap(visit->request.body);
  auto submitted = [&service, visit, awaited = submission.spec.awaited_files,
                    input = std::move(request.standard_input)](const Answer<Receipt>& receipt) {
    if (!receipt) return visit->respond(refusal_response(receipt.error()));
    Strings to_come = receipt->is_repeat ? receipt->files_to_come : awaited;
    const bool needs_input = input && std::erase(to_come, standard_input_name) > 0;
    const Response created = created_response(*receipt, to_come, visit->prefix());
    if (!needs_input) return visit->respond(created);
    deliver_input(service, visit, receipt->id, *input, created);
  };
  service.submit(visit->caller, std::move(submission), std::move(submitted));
}

XmlDocument document_for(const JobRequest& request, const RequestLimits& limits) {
  const auto write = [&] {
    const std::string made = make_job(request.options);
    return request.jsdl.empty() ? made : with_changes(request.jsdl, made);
  };
  return document_from(write, limits);
}

void post_activity(const Service& service, const RequestLimits& limits, const SharedVisit& visit) {
  Service::check_access(visit->caller, Action::submit);
  JobRequest request = request_in_body(service, *visit, JobPurpose::submit);
  const XmlDocument jsdl = document_for(request, limits);
  submit_request(service, limits, visit, std::move(request), jsdl);
}

void respond_with_preview(const Service& service, const SharedVisit& visit, Submission submission) {
  const auto respond = [](const Preview& preview) { return json_response(200, preview_json(preview)); };
  service.preview(visit->caller, std::move(submission), responding_with<Preview>(visit, respond));
}

void post_preview(const Service& service, const RequestLimits& limits, const SharedVisit& visit) {
  Service::check_access(visit->caller, Action::submit);
  const JobRequest request = request_in_body(service, *visit, JobPurpose::preview);
  Submission submission = submission_for(*visit, request, document_for(request, limits));
  settle_preview(submission, limits.options);
  respond_with_preview(service, visit, std::move(submission));
}

XmlDocument document_for_rerun(const Service& service, const RequestLimits& limits, const Visit& visit,
                               const JobRequest& request) {
  const ActivityId id = id_in_path(service, visit);
  DocumentedActivity earlier = only_answer(service.documents(visit.caller, {id}));
  // A further rerun keeps whatever the last one has mended.
  if (const auto last = earlier.activity.rerun_as; last && request.only_failed)
    earlier = only_answer(service.documents(visit.caller, {*last}));
  if (!earlier.document)
    refuse(Refusal::wrong_state,
           "job {} was submitted straight to Slurm, so besd does not have its script; submit that again", id);
  const std::vector<Activity> jobs = service.jobs_of(visit.caller, id);
  const auto write = [&] {
    return job_again(id, earlier.document->text, jobs, request.only_failed, request.options);
  };
  return document_from(write, limits);
}

void rerun_activity(const Service& service, const RequestLimits& limits, const SharedVisit& visit) {
  Service::check_access(visit->caller, Action::submit);
  JobRequest request = request_in_body(service, *visit, JobPurpose::rerun);
  const XmlDocument jsdl = document_for_rerun(service, limits, *visit, request);
  submit_request(service, limits, visit, std::move(request), jsdl);
}

void preview_rerun(const Service& service, const RequestLimits& limits, const SharedVisit& visit) {
  Service::check_access(visit->caller, Action::submit);
  const JobRequest request = request_in_body(service, *visit, JobPurpose::rerun);
  Submission submission =
      submission_for(*visit, request, document_for_rerun(service, limits, *visit, request));
  settle_submission(submission, request.caller, limits.options);
  respond_with_preview(service, visit, std::move(submission));
}

}  // namespace

// Even a short request can stand for much XML, so none is read on a network thread.
std::vector<Route> submit_routes(const Service& service, const RequestLimits& limits, WorkerPools& pools) {
  return {
      json_post(
          "/api/v1/activities", "submit",
          [&](const SharedVisit& visit) { post_activity(service, limits, visit); }, pools.parsing, 0),
      json_post(
          "/api/v1/preview", "preview",
          [&](const SharedVisit& visit) { post_preview(service, limits, visit); }, pools.parsing, 0),
      json_post(
          activity_path + "/rerun", "rerun",
          [&](const SharedVisit& visit) { rerun_activity(service, limits, visit); }, pools.listings, 0),
      json_post(
          activity_path + "/preview-rerun", "preview",
          [&](const SharedVisit& visit) { preview_rerun(service, limits, visit); }, pools.listings, 0),
  };
}

}  // namespace besd
