// Reading and writing a job's files. bes-runner opens them, as the job's account.
#include "service/accounts/runner_client/runner_client.h"
#include "service/core/service/service_parts.h"

namespace besd {

namespace {

Job permitted_job(const ServiceParts& parts, const Caller& caller, Action action, ActivityId id) {
  authorize(caller, action);
  const auto store = parts.store.read();
  Job job = store->job(parts.permitted(caller, action, *store, id));
  if (!job.ours())
    refuse(Refusal::invalid,
           "activity {} was submitted straight to the scheduler, so the service does not know its files", id);
  return job;
}

Json ask_runner(const ServiceParts& parts, const Job& job, const Json& request) {
  try {
    return parts.runner.call(job.activity.account, request);
  } catch (const RunnerRefused& refused) {
    refuse(Refusal::invalid, "activity {}: {}", job.activity.id, refused.what());
  }
}

FilePiece read_piece(const ServiceParts& parts, const Caller& caller, ActivityId id, const FileRange& range) {
  const Job job = permitted_job(parts, caller, Action::read_contents, id);
  if (range.stream.empty() == range.name.empty()) refuse_value("Stream", "give either a Stream or a Name");
  if (!contains(Strings{"", "stdout", "stderr", "files"}, range.stream))
    refuse_value("Stream", "it must be stdout, stderr or files");
  if (range.stream.empty() && !stays_inside_folder(range.name))
    refuse_value("Name", in_quotes(range.name) + " leads out of the job's folder");
  Json request = job_request("read", job);
  if (!range.name.empty()) request["name"] = range.name;
  if (!range.stream.empty()) request["stream"] = range.stream;
  // Output that is missing any later was removed, and is not merely late.
  const bool has_just_ended = job.activity.ended && current_time() - *job.activity.ended < 10min;
  request["has_just_run"] = has_just_ended || job.activity.phase == Phase::staging_out;
  request["offset"] = std::min<Count>(range.offset, unbounded);
  request["length"] = std::min(range.length, largest_file_piece);
  const Json answer = ask_runner(parts, job, request);
  if (answer.value("is_late", false)) {
    refuse(Refusal::unavailable,
           "activity {} wrote more to its {} than this machine can see yet; try again later", id,
           range.stream);
  }
  return {answer.at("data").get<std::string>(), answer.at("size").get<Count>()};
}

Count write_piece(const ServiceParts& parts, const Caller& caller, ActivityId id, const Upload& upload) {
  const Job job = permitted_job(parts, caller, Action::upload, id);
  if (!contains(job.spec.awaited_files, upload.name))
    refuse_value("Name", fmt::format("activity {} does not await {}", id, in_quotes(upload.name)));
  const auto largest = static_cast<Count>(parts.settings.largest_upload_bytes);
  if (upload.offset > largest || upload.offset + upload.data.size() > largest)
    refuse_value("Offset", fmt::format("a file may have at most {} bytes (staging.max_bytes)", largest));
  if (contains(parts.store.read()->arrived_files(id), upload.name)) {
    if (upload.last) return upload.offset + upload.data.size();  // The answer to this piece was lost.
    refuse(Refusal::invalid, "{} has already been uploaded", in_quotes(upload.name));
  }
  if (job.activity.phase != Phase::awaiting_files)
    refuse(Refusal::invalid, "activity {} is {} and no longer awaits files", id, name_of(job.activity.state));
  Json request = job_request("write", job);
  request.update(
      {{"name", upload.name}, {"offset", upload.offset}, {"data", upload.data}, {"last", upload.last}});
  const auto size = ask_runner(parts, job, request).at("size").get<Count>();
  if (upload.last) parts.engine.note_arrival(job, upload.name);
  return size;
}

}  // namespace

void Service::read_file(const Caller& caller, ActivityId id, FileRange range, Reply<FilePiece> reply) const {
  auto read = [&parts = parts_, caller, id, range = std::move(range)] {
    return read_piece(parts, caller, id, range);
  };
  answer_on<FilePiece>(parts_.pools.files, std::move(read), std::move(reply));
}

void Service::write_file(const Caller& caller, ActivityId id, Upload upload, Reply<Count> reply) const {
  auto write = [&parts = parts_, caller, id, upload = std::move(upload)] {
    return write_piece(parts, caller, id, upload);
  };
  answer_on<Count>(parts_.pools.files, std::move(write), std::move(reply));
}

}  // namespace besd
