// Files on their way into a job's working directory. Each is a draft until it is whole.
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/disk.h"
#include "common/failure.h"
#include "common/file_state.h"
#include "service/accounts/runner/deletion.h"
#include "service/accounts/runner/input_record.h"
#include "service/accounts/runner/manifest_upload.h"
#include "service/accounts/runner/trees.h"

namespace besd {

namespace {

// Marks that an upload's last piece has come. The piece may come again if our answer was lost.
Path whole_mark(const JobFolder& folder, const std::string& name) {
  return folder.root() / ("whole-" + sha256_hex(name));
}

// Store format 1 wrote an upload under its own name, so an upload that spans the upgrade is taken over.
void take_over_partial_upload(const RequestedJob& job, const Path& place, const Path& draft) {
  if (job.folder.works_in_own_folder() && !std::filesystem::is_symlink(place))
    rename(place.c_str(), draft.c_str());
}

void add_piece(Draft& draft, const std::string& name, off_t offset, std::string_view data) {
  if (offset > draft.size()) {
    draft.keep();
    fail("the piece starts at {}, but {} has only {} bytes so far", offset, in_quotes(name), draft.size());
  }
  // If there is no room the draft goes, which frees the space that the draft took.
  try {
    require_room(draft.path(), std::max<off_t>(0, offset + std::ssize(data) - draft.size()));
    draft.write_at(offset, data);
  } catch (const std::runtime_error& error) {
    if (!is_transient(error)) fail("cannot store {}: {}", in_quotes(name), error.what());
    draft.keep();
    throw;
  }
}

// No draft is made behind a link. The file there may yet turn out to be the same, so the upload goes on.
Path draft_place(const JobFolder& folder, const std::string& name) {
  const Path home = folder.home_of(name);
  return home / (link_on_way(home, name).empty() ? Path(name).lexically_normal() : Path(sha256_hex(name)));
}

bool is_already_there(const RequestedJob& job, const std::string& name, const Draft& draft,
                      bool must_run = false) {
  const Path place = job.folder.home_of(name) / name;
  const bool can_be_used = !(must_run || job.spec.runs(name)) || access(place.c_str(), X_OK) == 0;
  return can_be_used && have_same_contents(draft.path(), place);
}

void put_in_working_directory(const RequestedJob& job, const std::string& name, Draft& draft) {
  if (job.spec.runs(name)) fchmod(draft.descriptor(), 0755);
  mark_if_new(job, name, draft.path());
  draft.put_in_place();
}

// `others` has the ids and folders of the account's other jobs that have not ended.
void require_unused(const Json& others, const Path& place, const std::string& name) {
  for (const auto& [id, folder] : others.items()) {
    if (!is_input_of(folder.get<std::string>(), place)) continue;
    fail(
        "another {} there is an input of job {}, which has not ended; wait for it or cancel it, or use "
        "another name or working directory",
        in_quotes(name), id);
  }
}

// False as for deliver_upload().
bool place_upload(const RequestedJob& job, const Json& request, Draft& draft) {
  const auto name = request.at("name").get<std::string>();
  const bool replaces = request.value("replaces", true);
  const bool is_program = (request.value("mode", mode_t{0}) & S_IXUSR) != 0;
  if (is_already_there(job, name, draft, replaces && is_program)) return true;
  if (const Path place = place_beneath(job.folder.home_of(name), name); is_name_taken(place)) {
    const bool is_another_input = recorded_inputs(job.folder).contains(Path(name).lexically_normal());
    if (is_another_input || !replaces) refuse_to_replace(job.folder, name);
    if (!request.contains("other_jobs")) return false;
    require_unused(request["other_jobs"], place, name);
  }
  if (request.contains("mode")) fchmod(draft.descriptor(), request["mode"].get<mode_t>() & 0777);
  if (const auto modified = FileTime::parse(request.value("modified", ""))) modified->give_to(draft.path());
  // The upload's last piece may have to come again.
  draft.keep();
  put_in_working_directory(job, name, draft);
  return true;
}

// Gives what the answer is to say besides the size.
Json finish_upload(const RequestedJob& job, const Json& request, Draft& draft) {
  const auto name = request.at("name").get<std::string>();
  if (job.folder.is_manifest(name)) return fulfil_manifest(job, request, draft);
  if (job.folder.is_contents(name)) {
    take_contents(job.folder, name, draft);
  } else if (request.value("is_archive", false)) {
    require_room(draft.path(), draft.size());
    record_inputs(job.folder, unpack_archive(job.folder, draft.descriptor()));
  } else if (!deliver_upload(job, request, draft)) {
    return {{"is_whole", false}, {"needs_other_jobs", true}};
  }
  return {{"is_whole", true}};
}

// What the answer to an upload's last piece said. The mark of an earlier version is empty.
Json noted_answer(const Path& mark, off_t size) {
  Json answer = parse_shallow(read_file(mark));
  if (!answer.is_object()) answer = Json::object();
  answer["size"] = size;
  return answer;
}

void make_folders_above(const JobFolder& folder, const Path& name) {
  Path way;
  for (const Path& step : name.parent_path()) {
    way /= step;
    if (std::filesystem::create_directory(folder.working_directory() / way)) note_made_folder(folder, way);
  }
}

}  // namespace

void require_room(const Path& file, off_t bytes) {
  const DiskSpace space = DiskSpace::of(file);
  // So that a job with a small script can still run on a disk that others have nearly filled.
  const bool is_small = std::filesystem::file_size(file) + bytes <= 64 << 10;
  if (is_small || space.has_room_for(bytes)) return;
  fail("its disk is full, but for the last {} that are kept for everyone's small files",
       human_bytes(static_cast<double>(space.margin)));
}

void note_made_folder(const JobFolder& folder, const Path& name) {
  if (!folder.works_in_own_folder()) open_file(folder.made_folder_mark(name), O_WRONLY | O_CREAT);
}

void refuse_to_replace(const JobFolder& folder, const Path& name) {
  if (folder.works_in_own_folder())
    fail("the job already has another {}; give its inputs different names", in_quotes(name.native()));
  fail("the working directory already has another {}; move that away, or to replace it, name it with --in",
       in_quotes(name.native()));
}

Path upload_draft_path(const JobFolder& folder, const std::string& name) {
  return Draft::path_for(draft_place(folder, name), folder.root().native(), Draft::AtLink::replace);
}

void deliver(const RequestedJob& job, const std::string& name, Draft& draft) {
  if (!is_already_there(job, name, draft)) put_in_working_directory(job, name, draft);
}

bool deliver_upload(const RequestedJob& job, const Json& request, Draft& draft) {
  const auto name = request.at("name").get<std::string>();
  const std::string stamp = stamp_as_sent(job.folder, name, draft.path());
  if (!place_upload(job, request, draft)) return false;
  if (request.value("replaces", true) && contains(name, "/"))
    open_file(job.folder.named_mark(name), O_WRONLY | O_CREAT);
  record_inputs(job.folder, {{name, stamp}});
  return true;
}

Message write_job_file(const Json& request) {
  const RequestedJob job(request);
  prepare_folder(job.folder);
  if (std::filesystem::exists(job.folder.claim()))
    fail("the job has already run or been cancelled, so its files stay as they are");
  const auto name = request.at("name").get<std::string>();
  const auto offset = request.at("offset").get<off_t>();
  const auto& data = request.at("data").get_ref<const std::string&>();
  const off_t end = offset + std::ssize(data);

  if (job.folder.is_contents(name)) require_contents_name(name);

  const Path home = job.folder.home_of(name);
  const Path way = draft_place(job.folder, name).lexically_relative(home);
  if (home != job.folder.shared() && std::filesystem::is_directory(home)) make_folders_above(job.folder, way);
  const Path place = place_beneath(home, way);
  // Two clients with the same submit key may both be sending the file.
  const Descriptor turn = open_file(job.folder.root(), O_RDONLY | O_DIRECTORY);
  flock(turn.get(), LOCK_EX);
  const Path begun = upload_draft_path(job.folder, name);
  const bool has_draft = std::filesystem::exists(begun);
  const off_t held = has_draft ? static_cast<off_t>(std::filesystem::file_size(begun)) : 0;
  const bool has_contents = job.folder.is_contents(name) && std::filesystem::exists(place);
  if (has_contents) return {{{"size", end}, {"is_whole", true}}};
  if (request.value("only_asks", false)) return {{{"size", held}}};
  const Path mark = whole_mark(job.folder, name);
  if (offset > held && std::filesystem::exists(mark)) return {noted_answer(mark, end)};
  if (offset > 0 && !has_draft && home != job.folder.shared()) take_over_partial_upload(job, place, begun);

  Draft draft(place, job.folder.root().native(), Draft::AtLink::replace);
  add_piece(draft, name, offset, data);
  Message answer{{{"size", end}}};
  if (request.value("last", false)) {
    draft.truncate(end);
    answer.body.update(finish_upload(job, request, draft));
    if (!answer.body.value("is_whole", false)) {
      draft.keep();
    } else if (offset > 0 && !job.folder.is_contents(name)) {
      write_all(open_file(mark, O_WRONLY | O_CREAT | O_TRUNC).get(), json_text(answer.body));
    }
    return answer;
  }
  draft.keep();
  if (request.value("with_draft", false)) answer.descriptors.emplace_back(dup(draft.descriptor()));
  return answer;
}

}  // namespace besd
