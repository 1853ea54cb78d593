#include "service/accounts/runner/deletion.h"

#include <set>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/file_state.h"
#include "service/accounts/runner/noted_end.h"
#include "service/accounts/runner/transfer.h"

namespace besd {

namespace {

// A set of files by device and inode, since one file can have many names.
class FileSet {
 public:
  void add(const Path& file) {
    if (const auto identity = identity_of(file)) files_.insert(*identity);
  }
  bool contains(const Path& file) const {
    const auto identity = identity_of(file);
    return identity && files_.contains(*identity);
  }

 private:
  using FileIdentity = std::pair<dev_t, ino_t>;

  static std::optional<FileIdentity> identity_of(const Path& file) {
    struct stat status{};
    if (stat(file.c_str(), &status) != 0) return std::nullopt;
    return FileIdentity(status.st_dev, status.st_ino);
  }

  std::set<FileIdentity> files_;
};

void remove_beneath(const Path& folder, const Path& name) {
  try {
    const Descriptor parent = open_beneath(folder, "." / name.parent_path(), O_RDONLY | O_DIRECTORY);
    unlinkat(parent.get(), name.filename().c_str(), 0);
  } catch (const std::runtime_error&) {
    return;  // The file's folder is gone or leads elsewhere, so the file is not in the job's folder.
  }
}

bool is_older(const Path& file, const Path& mark) {
  const auto file_birth = birth_of(file);
  const auto mark_birth = birth_of(mark);
  if (!file_birth || !mark_birth) return false;
  // Two file servers' clocks may differ.
  const Duration allowance = file_birth->device == mark_birth->device ? 0s : clocks_may_differ_by;
  return file_birth->at + allowance < mark_birth->at;
}

// The mark proves only that the name was free. The job may have given the name to an older file since.
bool was_made_by_job(const JobFolder& folder, const std::string& file) {
  const Path mark = folder.made_mark(file);
  if (!std::filesystem::exists(mark)) return false;
  if (!link_on_way(folder.working_directory(), file).empty()) return false;
  const Path place = folder.working_directory() / file;
  const bool was_our_draft = read_file(mark) == birth_stamp(place);
  return was_our_draft || !is_older(place, mark);
}

void remove_if_made(const RequestedJob& job, const std::string& file) {
  if (job.folder.works_in_own_folder()) {
    remove_beneath(job.folder.files(), Path(job.spec.working_directory) / file);
  } else if (was_made_by_job(job.folder, file)) {
    remove_beneath(job.folder.working_directory(), file);
  }
}

}  // namespace

void mark_if_new(const RequestedJob& job, const std::string& file, const Path& draft) {
  if (job.folder.works_in_own_folder()) return;
  struct stat status{};
  const Path place = job.folder.working_directory() / file;
  const bool name_is_free = lstat(place.c_str(), &status) != 0 && errno == ENOENT;
  if (!name_is_free) return;
  const Descriptor mark = open_file(job.folder.made_mark(file), O_WRONLY | O_CREAT | O_TRUNC);
  // A draft is older than its mark, so the mark names the draft.
  if (!draft.empty()) write_all(mark.get(), birth_stamp(draft));
}

void mark_all_new(const RequestedJob& job) {
  for (const Transfer& transfer : job.spec.transfers) {
    if (transfer.delete_at_end) mark_if_new(job, transfer.file);
  }
}

void delete_made_files(const RequestedJob& job, const Strings& unsaved) {
  const Path directory = job.folder.working_directory();
  FileSet spared;
  for (const auto& file : unsaved) spared.add(directory / file);
  // A target on this machine is the saved copy, and may itself be in the working directory.
  for (const Transfer& transfer : job.spec.transfers) {
    if (const auto copy = local_path(absolute_uri(transfer.target, job.folder))) spared.add(*copy);
  }
  for (const Transfer& transfer : job.spec.transfers) {
    if (transfer.delete_at_end && !spared.contains(directory / transfer.file))
      remove_if_made(job, transfer.file);
  }
}

// For a job that ended without staging out, so that no output counts as saved.
Json delete_staged_files(const Json& request) {
  const RequestedJob job(request);
  Strings outputs;
  for (const Transfer& transfer : job.spec.transfers) {
    if (!transfer.target.empty()) outputs.push_back(transfer.file);
  }
  delete_made_files(job, outputs);
  return Json::object();
}

}  // namespace besd
