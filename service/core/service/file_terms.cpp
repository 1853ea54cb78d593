#include "service/core/service/file_terms.h"

#include "service/model/activity/job_folder.h"

namespace besd {

namespace {

constexpr size_t most_bytes_kept = 16 << 20;

JobSpec places_in(const JobSpec& spec) {
  JobSpec places{.executable = spec.executable,
                 .working_directory = spec.working_directory,
                 .output = spec.output,
                 .error = spec.error,
                 .awaited_manifest = spec.awaited_manifest,
                 .owed_inputs = spec.owed_inputs,
                 .data = spec.data,
                 .owner_folder = spec.owner_folder,
                 .output_pattern = spec.output_pattern,
                 .error_pattern = spec.error_pattern,
                 .is_swept = spec.is_swept};
  // A stream that the job had deleted is not merely late.
  const JobFolder folder("/", spec);
  for (const Transfer& transfer : spec.transfers) {
    if (!transfer.delete_at_end) continue;
    const Path file = (folder.working_directory() / transfer.file).lexically_normal();
    if (file == folder.output() || file == folder.error())
      places.transfers.push_back({.file = transfer.file, .delete_at_end = true});
  }
  return places;
}

// A job that went straight to the scheduler has no folder of ours, so none of the notes about its logs exist.
Job with_listed_logs(const Activity& activity) {
  constexpr const char* no_file = "/dev/null";
  const ListedDescription& listed = activity.listed;
  const bool has_one_log = listed.error.empty() || listed.error == listed.output;
  return {.activity = activity,
          .jobs_folder = "/nonexistent",
          .spec = {.output = listed.output.empty() ? no_file : listed.output,
                   .error = has_one_log ? no_file : listed.error}};
}

size_t bytes_of(const FileTerms& terms) {
  size_t bytes = sizeof terms + encode(terms.job.spec).size();
  for (const auto& name : terms.awaited) bytes += 2 * sizeof(std::string) + name.size();
  return bytes;
}

}  // namespace

std::shared_ptr<const FileTerms> FileTermsCache::of(const StoreReader& store,
                                                    const Activity& activity) const {
  if (const std::lock_guard lock(mutex_); kept_.contains(activity.id)) return kept_.at(activity.id);

  const Job job = store.job(activity);
  // An outside job's logs are known only once the job starts, so its terms are not kept.
  if (!job.ours()) return std::make_shared<const FileTerms>(FileTerms{with_listed_logs(activity)});
  const Strings& awaited = job.spec.awaited_files;
  const Strings& archives = job.spec.awaited_archives;
  const bool takes_inputs = std::ranges::count(job.spec.handovers, "", &Handover::pattern) > 0;
  auto terms =
      std::make_shared<const FileTerms>(FileTerms{{activity, job.tag, job.jobs_folder, places_in(job.spec)},
                                                  {awaited.begin(), awaited.end()},
                                                  {archives.begin(), archives.end()},
                                                  !awaited.empty() || takes_inputs});
  const size_t bytes = bytes_of(*terms);

  const std::lock_guard lock(mutex_);
  if (bytes_ + bytes > most_bytes_kept) {
    kept_.clear();
    bytes_ = 0;
  }
  if (kept_.emplace(activity.id, terms).second) bytes_ += bytes;
  return terms;
}

}  // namespace besd
