#include "client/clusters/fetched_inputs.h"

#include "client/job_listing.h"
#include "client/output.h"
#include "client/small_files.h"
#include "common/failure.h"
#include "service/model/activity/job_folder.h"

namespace besd {

namespace {

// They pass through this machine's temporary folder, while the free place may be taken.
constexpr Count largest_moved_inputs = Count{1} << 30;

}  // namespace

FetchedInputs::Folder::Folder() {
  std::string name = std::filesystem::temp_directory_path() / "bes-move-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) checked(-1, "cannot make the folder", name);
  path_ = name;
}

FetchedInputs::Folder::~Folder() {
  std::error_code stays;
  std::filesystem::remove_all(path_, stays);
}

FetchedInputs::FetchedInputs(RemoteService& service, const std::string& id, bool has_standard_input)
    : inputs_(fetch_files(service, id), has_standard_input ? fetch_standard_input(service, id) : "") {}

// The names come from the service, so no local file is called by one.
LocalInputs FetchedInputs::fetch_files(RemoteService& service, const std::string& id) const {
  std::vector<FileEntry> entries = list_job_folder(service, id);
  // The service makes the links to a job's data, and only those lead out of the job's folder.
  std::erase_if(entries, [](const FileEntry& entry) {
    return entry.kind == EntryKind::link && entry.target.starts_with('/');
  });
  SmallFiles small_files(service, id);
  Count bytes = 0;
  for (const FileEntry& entry : entries) {
    small_files.expect(entry);
    bytes += entry.size;
  }
  if (bytes > largest_moved_inputs)
    fail("its inputs have {}, and at most {} move with a job", size_text(bytes),
         size_text(largest_moved_inputs));

  keep_no_progress_lines();
  LocalInputs inputs;
  for (const FileEntry& entry : entries) {
    if (entry.kind == EntryKind::other) fail("its input {} cannot be read", in_quotes(entry.name));
    LocalInput& input = inputs[entry.name];
    input.entry = {entry.name, entry.kind, entry.mode, entry.modified, entry.size, "", entry.target};
    if (entry.kind != EntryKind::file) continue;
    input.file = folder_.path() / std::to_string(inputs.size());
    download_file(service, id, {.name = entry.name, .size = entry.size}, input.file, /*may_replace=*/true,
                  small_files.take(entry));
    input.stamp = file_stamp(input.file);
    input.entry.digest = digest_of_file(input.file);
  }
  return inputs;
}

std::string FetchedInputs::fetch_standard_input(RemoteService& service, const std::string& id) const {
  const Path file = folder_.path() / standard_input_name;
  download_file(service, id, {.name = standard_input_name}, file, /*may_replace=*/true, std::nullopt);
  return file;
}

}  // namespace besd
