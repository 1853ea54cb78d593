// Tidying up after a job that ended early. Only drafts go: no whole file is deleted, whoever wrote it.
#include <fcntl.h>
#include <unistd.h>

#include "service/accounts/runner/manifest_upload.h"
#include "service/accounts/runner/transfer.h"
#include "service/accounts/runner/trees.h"

namespace besd {

namespace {

namespace fs = std::filesystem;

// Must match what closing_note() writes for a cancel.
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
  for (const auto& name : job.spec.awaited_files) {
    std::error_code never_made;
    fs::remove(upload_draft_path(job.folder, name), never_made);
  }
  const bool has_manifest = !job.spec.awaited_manifest.empty();
  if (has_manifest) remove_manifest_drafts(job.folder);
  if (has_manifest || !job.spec.awaited_archives.empty() || !job.spec.handovers.empty())
    remove_tree(DraftFolder::path_for(job.folder));
  for (const Transfer& transfer : job.spec.transfers) {
    if (!transfer.source.empty()) remove_draft(job, directory / transfer.file);
    if (const auto target = local_path(absolute_uri(transfer.target, job.folder))) remove_draft(job, *target);
  }
}

// A store that is restored from a backup learns from this note that the job was cancelled.
void close_folder(const JobFolder& folder) {
  if (!fs::create_directory(folder.claim())) return;
  write_all(open_file(folder.claim() / "notes", O_WRONLY | O_CREAT).get(), closed_by_cancel);
}

}  // namespace

Json discard_drafts(const Json& request) {
  const RequestedJob job(request);
  if (!fs::exists(job.folder.root())) return Json::object();
  remove_drafts(job);
  if (request.value("closes_folder", false)) close_folder(job.folder);
  return Json::object();
}

}  // namespace besd
