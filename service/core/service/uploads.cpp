// Writing the files that a job awaits. bes-runner opens the files, as the job's account.
#include <fcntl.h>
#include <unistd.h>

#include "common/bytes.h"
#include "common/disk.h"
#include "common/file_state.h"
#include "service/core/service/data_sets.h"
#include "service/core/service/job_files.h"
#include "service/model/activity/job_folder.h"

namespace besd {

namespace {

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
  refuse(Refusal::invalid, Refusal::conflict, "job {} is {} and no longer awaits files", activity.id,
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

// The last piece may have the whole file read again, to compare it or to make its digest. A manifest has each
// of its files looked for.
Duration deadline_for(const Upload& upload, bool is_manifest) {
  constexpr Count slowest_bytes_a_second = 20 << 20;
  if (!upload.last) return 60s;
  return is_manifest ? 1h : 60s + from_seconds(upload.offset / slowest_bytes_a_second);
}

// The runner is the user's own process, so its words are not trusted to be plain.
Strings digests_in(const Json& list) {
  auto digests = list.get<Strings>();
  std::erase_if(digests, [](const std::string& digest) { return !is_lower_hex(digest, 64); });
  return digests;
}

UploadProgress write_piece(const ServiceParts& parts, const Caller& caller, ActivityId id,
                           const Upload& upload) {
  parts.authorize_change(caller, Action::upload);
  const PermittedJob job = permitted_job(parts, caller, Action::upload, id);
  const Activity& activity = job.activity;
  const auto& terms = job.terms;
  const JobFolder folder(terms->job.folder(), terms->job.spec);
  const bool is_contents = folder.is_contents(upload.name);
  const bool is_manifest = folder.is_manifest(upload.name);
  if (!terms->awaited.contains(upload.name) && !is_contents)
    refuse_value("Name", fmt::format("job {} does not await {}", id, in_quotes(upload.name)));
  if (!upload.modified.empty() && !FileTime::parse(upload.modified))
    refuse_value("Modified", "it must be seconds since 1970, with up to nine decimals");
  const auto largest = static_cast<Count>(parts.settings.largest_upload_bytes);
  if (upload.offset > largest || upload.offset + upload.data.size() > largest)
    refuse_value("Offset", fmt::format("a file may have at most {} bytes (staging.max_bytes)", largest));
  if (const auto store = parts.store.read(); store->has_arrived(id, upload.name)) {
    if (!upload.only_asks) require_repeat(*store, id, upload);
    return {upload.offset + upload.data.size(), true};
  }
  // Another client with the same submit key may have sent all that the manifest lacked.
  if (is_contents && parts.store.read()->has_arrived(id, terms->job.spec.awaited_manifest))
    return {upload.offset + upload.data.size(), true};
  require_awaiting(activity);
  if (!upload.only_asks) parts.upload_times.note_piece(id);

  if (add_to_open_draft(upload)) return {upload.offset + upload.data.size()};
  const Duration deadline = deadline_for(upload, is_manifest);
  Json request = write_request(*terms, upload);
  request["cache_bytes"] = parts.settings.cache_bytes;
  if (is_manifest && upload.last && !terms->job.spec.data.empty())
    request["readers_of_data"] = readers_of_data(*parts.store.read(), activity.owner);
  Message answer = ask_runner(parts, caller, activity, request, deadline);
  if (answer.body.contains("needs_other_jobs")) {
    request["other_jobs"] = parts.store.read()->folders_of_unfinished(activity.account);
    request["other_jobs"].erase(std::to_string(id));
    answer = ask_runner(parts, caller, activity, request, deadline);
  }
  if (upload.draft && !answer.descriptors.empty()) *upload.draft = std::move(answer.descriptors.front());
  take_back_if_ended(parts, caller, id);
  UploadProgress progress{answer.body.at("size").get<Count>(), answer.body.value("is_whole", upload.last)};
  if (answer.body.contains("missing")) progress.missing = digests_in(answer.body["missing"]);
  if (!upload.last || !progress.is_whole || is_contents) return progress;
  Arrival arrival{id, upload.name, digest_of(upload), terms->awaited.size()};
  if (is_manifest)
    arrival.write_beside = [&](StoreWriter& store) { note_manifest(store, terms->job, answer.body); };
  parts.engine.note_arrival(arrival);
  return progress;
}

}  // namespace

AwaitedInputs Service::inputs_of(const Caller& caller, ActivityId id) const {
  const auto store = parts_.store.read();
  const Activity activity = parts_.permitted(caller, Action::read_contents, *store, id);
  const auto terms =
      parts_.file_terms.of(*store, activity.parent ? find_activity(*store, *activity.parent) : activity);
  AwaitedInputs inputs{.manifest = terms->job.spec.awaited_manifest};
  for (const auto& name : terms->awaited) {
    if (name != inputs.manifest)
      (terms->archives.contains(name) ? inputs.archives : inputs.files).push_back(name);
  }
  return inputs;
}

void Service::write_file(const Caller& caller, ActivityId id, Upload upload,
                         Reply<UploadProgress> reply) const {
  auto write = [&parts = parts_, caller, id, upload = std::move(upload)] {
    return write_piece(parts, caller, id, upload);
  };
  answer_on<UploadProgress>(parts_.pools.files, caller, std::move(write), std::move(reply));
}

}  // namespace besd
