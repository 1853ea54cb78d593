#include "service/core/engine/job_files.h"

#include "service/accounts/runner_client/runner_client.h"

namespace besd {

namespace {

Job permitted_job(Engine& engine, const Caller& caller, Action action, ActivityId id) {
  authorize(caller, action);
  const auto store = engine.parts().store.read();
  Job job = store->job(Queries(engine).permitted(caller, action, *store, id));
  if (!job.ours())
    refuse(Refusal::invalid,
           "activity {} was submitted straight to the scheduler, so the service does not know its files", id);
  return job;
}

Json ask_runner(Engine& engine, const Job& job, const Json& request) {
  try {
    return engine.parts().runner.call(job.activity.account, request);
  } catch (const RunnerRefused& refused) {
    refuse(Refusal::invalid, "activity {}: {}", job.activity.id, refused.what());
  }
}

}  // namespace

FilePiece read_activity_file(Engine& engine, const Caller& caller, ActivityId id, const FileRange& range) {
  const Job job = permitted_job(engine, caller, Action::read_contents, id);
  if (range.stream.empty() == range.name.empty()) refuse_value("Stream", "give either a Stream or a Name");
  if (!contains(Strings{"", "stdout", "stderr", "files"}, range.stream))
    refuse_value("Stream", "it must be stdout, stderr or files");
  if (range.stream.empty() && !stays_inside_folder(range.name))
    refuse_value("Name", in_quotes(range.name) + " leads out of the job's folder");
  Json request = job_request("read", job);
  request[range.stream.empty() ? "name" : "stream"] = range.stream + range.name;
  request["offset"] = std::min<Count>(range.offset, unbounded);
  request["length"] = std::min(range.length, largest_file_piece);
  const Json answer = ask_runner(engine, job, request);
  return {answer.at("data").get<std::string>(), answer.at("size").get<Count>()};
}

Count write_activity_file(Engine& engine, const Caller& caller, ActivityId id, const FileRange& place,
                          std::string_view data, bool last) {
  const Job job = permitted_job(engine, caller, Action::upload, id);
  if (!contains(job.spec.awaited_files, place.name))
    refuse_value("Name", fmt::format("activity {} does not await {}", id, in_quotes(place.name)));
  const auto largest = static_cast<Count>(engine.parts().settings.largest_upload_bytes);
  if (place.offset > largest || place.offset + data.size() > largest)
    refuse_value("Offset", fmt::format("a file may have at most {} bytes (staging.max_bytes)", largest));
  if (contains(engine.parts().store.read()->arrived_files(id), place.name)) {
    if (last) return place.offset + data.size();  // The answer to this piece was lost.
    refuse(Refusal::invalid, "{} has already been uploaded", in_quotes(place.name));
  }
  if (job.activity.phase != Phase::awaiting_files)
    refuse(Refusal::invalid, "activity {} is {} and no longer awaits files", id, name_of(job.activity.state));
  Json request = job_request("write", job);
  request.update({{"name", place.name}, {"offset", place.offset}, {"data", data}, {"last", last}});
  const auto size = ask_runner(engine, job, request).at("size").get<Count>();
  if (last) engine.note_arrival(job, place.name);
  return size;
}

}  // namespace besd
