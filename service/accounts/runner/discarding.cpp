// What goes when a job ends early: its drafts, the inputs of one that was cancelled before they had all come,
// and the large files of one that was cancelled on a full disk.
#include <fcntl.h>
#include <unistd.h>

#include "common/disk.h"
#include "service/accounts/runner/deletion.h"
#include "service/accounts/runner/transfer.h"
#include "service/accounts/runner/trees.h"

namespace besd {

namespace {

namespace fs = std::filesystem;

// As closing_note() spells it.
constexpr std::string_view closed_by_cancel = "closed cancelled\n";

void remove_draft(const RequestedJob& job, const Path& place) {
  try {
    fs::remove(Draft::path_for(place, job.folder.root().native()));
  } catch (const std::runtime_error&) {
    return;  // No draft could have been made there.
  }
}

void remove_drafts(const RequestedJob& job) {
  const Path directory = job.folder.working_directory();
  for (const auto& name : job.spec.awaited_files) remove_draft(job, job.folder.home_of(name) / name);
  if (!job.spec.awaited_archives.empty() || !job.spec.handovers.empty())
    remove_tree(DraftFolder::path_for(job.folder));
  for (const Transfer& transfer : job.spec.transfers) {
    if (!transfer.source.empty()) remove_draft(job, directory / transfer.file);
    if (const auto target = local_path(absolute_uri(transfer.target, job.folder))) remove_draft(job, *target);
  }
}

void remove_inputs(const RequestedJob& job) {
  // The folder is closed first. A restored store may not know that the job has run, or that it was cancelled.
  const Path notes = job.folder.claim() / "notes";
  if (fs::create_directory(job.folder.claim()))
    write_all(open_file(notes, O_WRONLY | O_CREAT).get(), closed_by_cancel);
  if (try_read_file(notes) != closed_by_cancel) return;
  fs::remove(job.folder.root() / standard_input_name);
  if (job.folder.works_in_own_folder()) {
    remove_tree(job.folder.files());
    return;
  }
  for (const auto& name : job.spec.awaited_files) remove_if_made(job, name);
}

// The largest first, until the disk has room again. Small ones would free nothing, and may be all its
// results.
Strings remove_large_files(const JobFolder& folder) {
  std::multimap<std::uintmax_t, Path, std::greater<>> large;
  for (const auto& entry :
       fs::recursive_directory_iterator(folder.root(), fs::directory_options::skip_permission_denied)) {
    if (fs::is_regular_file(entry.symlink_status()) && entry.file_size() >= 1 << 20)
      large.emplace(entry.file_size(), entry.path());
  }
  Strings removed;
  for (const auto& [size, file] : large) {
    const DiskSpace space = DiskSpace::of(folder.root());
    // As much again as the margin, for the store's reserve.
    if (space.has_room_for(space.margin)) break;
    if (unlink(file.c_str()) == 0) removed.push_back(file.lexically_relative(folder.root()));
  }
  return removed;
}

// Where "bes logs" shows it, unless the job sent its errors elsewhere.
void tell_of_removal(const JobFolder& folder, const Strings& removed) {
  const Descriptor errors =
      open_file(folder.root() / "stderr", O_WRONLY | O_CREAT | O_APPEND | O_NONBLOCK, 0666);
  for (const auto& name : removed) {
    write_all(errors.get(),
              "besd: the job was cancelled on a full disk, so " + in_quotes(name) + " was removed\n");
  }
}

}  // namespace

Json discard_files(const Json& request) {
  const RequestedJob job(request);
  Strings removed;
  if (!fs::exists(job.folder.root())) return {{"removed", removed}};
  remove_drafts(job);
  if (request.value("inputs", false)) remove_inputs(job);
  if (request.value("large_files", false)) removed = remove_large_files(job.folder);
  if (!removed.empty()) tell_of_removal(job.folder, removed);
  return {{"removed", removed}};
}

}  // namespace besd
