// Reading and writing a job's files. bes-runner opens them, as the job's account.
#include <fcntl.h>
#include <unistd.h>

#include "common/bytes.h"
#include "common/disk.h"
#include "common/file_state.h"
#include "service/accounts/runner_client/runner_client.h"
#include "service/core/service/service_parts.h"
#include "service/model/activity/log_names.h"

namespace besd {

namespace {

struct PermittedJob {
  Activity activity;
  std::shared_ptr<const FileTerms> terms;
};

PermittedJob permitted_job(const ServiceParts& parts, const Caller& caller, Action action, ActivityId id) {
  authorize(caller, action);
  const auto store = parts.store.read();
  Activity activity = parts.permitted(caller, action, *store, id);
  auto terms = parts.file_terms.of(*store, activity);
  if (!terms->job.ours())
    refuse(Refusal::invalid, Refusal::conflict,
           "activity {} was submitted straight to the scheduler, so the service does not know its files", id);
  if (activity.files_are_gone())
    refuse(Refusal::invalid, Refusal::conflict, "{}", why_files_are_gone(activity));
  return {std::move(activity), std::move(terms)};
}

Message ask_runner(const ServiceParts& parts, const Caller& caller, const Activity& activity,
                   const Json& request, Duration deadline = 60s) {
  try {
    return parts.runner.call_for_files(activity.account, request, {}, deadline, caller.gone);
  } catch (const RunnerRefused& refused) {
    refuse(Refusal::invalid, "activity {}: {}", activity.id, refused.what());
  } catch (const std::runtime_error& error) {
    refuse(Refusal::unavailable, "the files of activity {} cannot be reached just now: {}", activity.id,
           error.what());
  }
}

void validate_range(const FileRange& range) {
  if (range.stream.empty() == range.name.empty()) refuse_value("Stream", "give either a Stream or a Name");
  if (!contains(Strings{"", "stdout", "stderr", "files", "entries", "dated-entries"}, range.stream))
    refuse_value("Stream", "it must be stdout, stderr, files, entries or dated-entries");
  if (range.name.find('\0') != std::string::npos) refuse_value("Name", "it holds a zero byte");
  if (range.stream.empty() && !stays_inside_folder(range.name))
    refuse_value("Name", in_quotes(range.name) + " leads out of the job's folder");
}

// Output that is missing any later was removed, and is not merely late.
bool has_just_run(const Activity& activity) {
  const bool has_just_ended = activity.ended && current_time() - *activity.ended < 10min;
  return has_just_ended || activity.phase == Phase::staging_out;
}

void require_own_log(const ServiceParts& parts, const Activity& activity, const FileTerms& terms,
                     const std::string& stream) {
  const std::string log =
      shared_log_name(terms.job, stream == "stdout" ? LogStream::output : LogStream::error);
  if (log.empty() || activity.is_array()) return;
  if (!parts.store.read()->has_other_writer_of_log(activity, log)) return;
  refuse(Refusal::invalid, Refusal::conflict,
         "activity {}: another job has written to the file that its {} went to; to give each job its own, "
         "put %j in the file's name",
         activity.id, stream);
}

// Tells the runner what it needs to judge whether a log is whole, and still the job's.
void describe_run(const Activity& activity, Json& request) {
  request["has_just_run"] = has_just_run(activity);
  request["has_exited"] = activity.exit_code && activity.reason.code != reason::start_failed;
  if (activity.started && activity.ended && activity.reason.code != reason::start_failed)
    request["ended"] = to_milliseconds(*activity.ended);
}

void refuse_if_late(const Json& answer, ActivityId id, const std::string& stream) {
  if (!answer.value("is_late", false)) return;
  refuse(Refusal::unavailable,
         "activity {} wrote more to its {} than this machine can see yet; try again later", id, stream);
}

FilePiece read_piece(const ServiceParts& parts, const Caller& caller, ActivityId id, const FileRange& range) {
  const auto [activity, terms] = permitted_job(parts, caller, Action::read_contents, id);
  validate_range(range);
  if (range.stream == "stdout" || range.stream == "stderr")
    require_own_log(parts, activity, *terms, range.stream);
  Json request = job_request("read", terms->job);
  if (!range.name.empty()) request["name"] = range.name;
  if (!range.stream.empty()) request["stream"] = range.stream;
  describe_run(activity, request);
  request["offset"] = std::min<Count>(range.offset, unbounded);
  request["length"] = std::min(range.length, largest_file_piece);
  Json answer = ask_runner(parts, caller, activity, request).body;
  refuse_if_late(answer, id, range.stream);
  return {std::move(answer.at("data").get_ref<std::string&>()), answer.at("size").get<Count>(),
          clean_text(answer.value("version", ""))};
}

std::shared_ptr<const Descriptor> open_named(const ServiceParts& parts, const Caller& caller, ActivityId id,
                                             const std::string& name) {
  const auto [activity, terms] = permitted_job(parts, caller, Action::read_contents, id);
  validate_range({.name = name});
  Json request = job_request("open", terms->job);
  request["name"] = name;
  Message answer = ask_runner(parts, caller, activity, request);
  const std::string& directory = terms->job.spec.working_directory;
  if (answer.descriptors.empty() && directory.starts_with('/'))
    refuse(Refusal::invalid,
           "activity {} works in {}, and only files in a folder that the service made can be fetched", id,
           in_quotes(directory));
  if (answer.descriptors.empty()) return nullptr;
  return std::make_shared<const Descriptor>(std::move(answer.descriptors.front()));
}

std::shared_ptr<const Descriptor> open_output(const ServiceParts& parts, const Caller& caller, ActivityId id,
                                              const std::string& stream) {
  const auto [activity, terms] = permitted_job(parts, caller, Action::read_contents, id);
  if (activity.is_array()) {
    const std::string why =
        fmt::format("activity {} is an array; each of its elements has its own {}", id, stream);
    throw Refusal::about(activity, Refusal::wrong_state, why);
  }
  Json request = job_request("open-stream", terms->job);
  request["stream"] = stream;
  describe_run(activity, request);
  require_own_log(parts, activity, *terms, stream);
  Message answer = ask_runner(parts, caller, activity, request);
  refuse_if_late(answer.body, id, stream);
  if (answer.descriptors.empty()) return nullptr;
  return std::make_shared<const Descriptor>(std::move(answer.descriptors.front()));
}

std::string digest_of(const Upload& upload) {
  return sha256_hex(fmt::format("{} {} {}", upload.offset, sha256_hex(upload.data), upload.name));
}

// The last piece may come again because its answer was lost. Other contents mean that a submit key was
// repeated with another input, and must not pass for delivered.
void require_repeat(const StoreReader& store, ActivityId id, const Upload& upload) {
  if (!upload.last)
    refuse(Refusal::invalid, Refusal::conflict, "{} has already been uploaded", in_quotes(upload.name));
  if (store.may_be_last_piece(id, digest_of(upload))) return;
  refuse(Refusal::invalid, Refusal::conflict,
         "{} has already been uploaded with other contents; a changed input needs a new submit key",
         in_quotes(upload.name));
}

void require_awaiting(const Activity& activity) {
  if (activity.phase == Phase::awaiting_files) return;
  refuse(Refusal::invalid, Refusal::conflict, "activity {} is {} and no longer awaits files", activity.id,
         name_of(activity.state));
}

// The job may have been cancelled, and tidied up, while the piece was being written.
void take_back_if_ended(const ServiceParts& parts, const Caller& caller, ActivityId id) {
  const Activity now = find_activity(*parts.store.read(), id);
  if (!now.has_ended() || now.started) return;
  Json request = job_request("discard", parts.store.read()->job(now));
  request["closes_folder"] = now.state == State::cancelled;
  ask_runner(parts, caller, now, request);
  require_awaiting(now);
}

// False if the piece must go through the runner, which says what is wrong, and gives back the draft's room.
bool add_to_open_draft(const Upload& upload) {
  if (!upload.draft || !*upload.draft || upload.last) return false;
  const int file = upload.draft->get();
  const auto offset = static_cast<off_t>(upload.offset);
  const auto size = std::ssize(upload.data);
  if (!DiskSpace::of_open_file(file).has_room_for(size) ||
      pwrite(file, upload.data.data(), size, offset) != size)
    return false;
  // So that little is left to wait for when the file is whole.
  sync_file_range(file, offset, size, SYNC_FILE_RANGE_WRITE);
  return true;
}

Json write_request(const FileTerms& terms, const Upload& upload) {
  Json request = job_request("write", terms.job);
  request.update({{"name", upload.name},
                  {"offset", upload.offset},
                  {"data", upload.data},
                  {"last", upload.last},
                  {"modified", upload.modified},
                  {"replaces", upload.replaces},
                  {"only_asks", upload.only_asks},
                  {"is_archive", terms.archives.contains(upload.name)},
                  {"with_draft", upload.draft != nullptr}});
  if (upload.mode) request["mode"] = *upload.mode;
  return request;
}

UploadProgress write_piece(const ServiceParts& parts, const Caller& caller, ActivityId id,
                           const Upload& upload) {
  const auto [activity, terms] = permitted_job(parts, caller, Action::upload, id);
  if (!terms->awaited.contains(upload.name))
    refuse_value("Name", fmt::format("activity {} does not await {}", id, in_quotes(upload.name)));
  if (!upload.modified.empty() && !FileTime::parse(upload.modified))
    refuse_value("Modified", "it must be seconds since 1970, with up to nine decimals");
  const auto largest = static_cast<Count>(parts.settings.largest_upload_bytes);
  if (upload.offset > largest || upload.offset + upload.data.size() > largest)
    refuse_value("Offset", fmt::format("a file may have at most {} bytes (staging.max_bytes)", largest));
  if (const auto store = parts.store.read(); store->has_arrived(id, upload.name)) {
    if (!upload.only_asks) require_repeat(*store, id, upload);
    return {upload.offset + upload.data.size(), true};
  }
  require_awaiting(activity);
  if (!upload.only_asks) parts.upload_times.note_piece(id);

  if (add_to_open_draft(upload)) return {upload.offset + upload.data.size()};
  // The last piece may have the whole file read again, to compare it or to make its digest.
  constexpr Count slowest_bytes_a_second = 20 << 20;
  const Duration deadline = 60s + from_seconds(upload.last ? upload.offset / slowest_bytes_a_second : 0);
  Json request = write_request(*terms, upload);
  Message answer = ask_runner(parts, caller, activity, request, deadline);
  if (answer.body.contains("needs_other_jobs")) {
    request["other_jobs"] = parts.store.read()->folders_of_unfinished(activity.account);
    request["other_jobs"].erase(std::to_string(id));
    answer = ask_runner(parts, caller, activity, request, deadline);
  }
  if (upload.draft && !answer.descriptors.empty()) *upload.draft = std::move(answer.descriptors.front());
  take_back_if_ended(parts, caller, id);
  if (upload.last) parts.engine.note_arrival({id, upload.name, digest_of(upload), terms->awaited.size()});
  return {answer.body.at("size").get<Count>(), upload.last};
}

}  // namespace

AwaitedInputs Service::inputs_of(const Caller& caller, ActivityId id) const {
  const auto store = parts_.store.read();
  const Activity activity = parts_.permitted(caller, Action::read_contents, *store, id);
  const auto terms =
      parts_.file_terms.of(*store, activity.parent ? find_activity(*store, *activity.parent) : activity);
  AwaitedInputs inputs;
  for (const auto& name : terms->awaited)
    (terms->archives.contains(name) ? inputs.archives : inputs.files).push_back(name);
  return inputs;
}

void Service::read_file(const Caller& caller, ActivityId id, FileRange range, Reply<FilePiece> reply) const {
  auto read = [&parts = parts_, caller, id, range = std::move(range)] {
    return read_piece(parts, caller, id, range);
  };
  answer_on<FilePiece>(parts_.pools.files, caller, std::move(read), std::move(reply));
}

void Service::open_file(const Caller& caller, ActivityId id, std::string name,
                        Reply<std::shared_ptr<const Descriptor>> reply) const {
  auto open = [&parts = parts_, caller, id, name = std::move(name)] {
    return open_named(parts, caller, id, name);
  };
  answer_on<std::shared_ptr<const Descriptor>>(parts_.pools.files, caller, std::move(open), std::move(reply));
}

void Service::open_stream(const Caller& caller, ActivityId id, std::string stream,
                          Reply<std::shared_ptr<const Descriptor>> reply) const {
  auto open = [&parts = parts_, caller, id, stream = std::move(stream)] {
    return open_output(parts, caller, id, stream);
  };
  answer_on<std::shared_ptr<const Descriptor>>(parts_.pools.files, caller, std::move(open), std::move(reply));
}

void Service::write_file(const Caller& caller, ActivityId id, Upload upload,
                         Reply<UploadProgress> reply) const {
  auto write = [&parts = parts_, caller, id, upload = std::move(upload)] {
    return write_piece(parts, caller, id, upload);
  };
  answer_on<UploadProgress>(parts_.pools.files, caller, std::move(write), std::move(reply));
}

}  // namespace besd
