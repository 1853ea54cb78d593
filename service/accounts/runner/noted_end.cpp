#include "service/accounts/runner/noted_end.h"

#include <fcntl.h>

#include "service/model/activity/job_folder.h"

namespace besd {

std::chrono::nanoseconds modification_time(const struct stat& file) {
  return std::chrono::seconds(file.st_mtim.tv_sec) + std::chrono::nanoseconds(file.st_mtim.tv_nsec);
}

std::optional<Birth> birth_of(const Path& file) {
  struct statx status{};
  if (statx(AT_FDCWD, file.c_str(), AT_SYMLINK_NOFOLLOW, STATX_BTIME, &status) != 0) return std::nullopt;
  if ((status.stx_mask & STATX_BTIME) == 0) return std::nullopt;
  const auto at =
      std::chrono::seconds(status.stx_btime.tv_sec) + std::chrono::nanoseconds(status.stx_btime.tv_nsec);
  return Birth{at, {status.stx_dev_major, status.stx_dev_minor}};
}

NotedEnd::NotedEnd(const Path& job_folder) {
  add(job_folder);
  for (const Path& entry : entries_of(job_folder)) {
    if (is_element_folder(entry)) add(entry);
  }
}

// The note of a job's end is the last thing that is written for the job. For a user's script, besd writes it.
void NotedEnd::add(const Path& job_folder) {
  // On a cluster, a process that the script left behind lives a moment longer.
  constexpr std::chrono::seconds stragglers_last{1};
  const Path file = job_folder / "claim/notes";
  struct stat status{};
  if (stat(file.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return;
  const std::string notes = read_file(file);
  const bool is_of_script = contains(notes, "\nexit ");
  if (!is_of_script && !contains(notes, "\nresult ")) return;
  const std::chrono::nanoseconds end = modification_time(status) + (is_of_script ? stragglers_last : 0s);
  last_write_ = std::max(last_write_.value_or(end), end);
  noted_ = std::max(noted_.value_or(0s), modification_time(status));
  device_ = status.st_dev;
}

bool NotedEnd::lies_before(const struct stat& file) const {
  const std::chrono::seconds doubt = file.st_dev == device_ ? 0s : clocks_may_differ_by;
  // An upload keeps the time of the user's clock, which may be fast. No write is later than the last change.
  const auto changed =
      std::chrono::seconds(file.st_ctim.tv_sec) + std::chrono::nanoseconds(file.st_ctim.tv_nsec);
  return last_write_ && std::min(modification_time(file), changed) > *last_write_ + doubt;
}

bool NotedEnd::found_in_place(const Path& file) const {
  const auto birth = birth_of(std::filesystem::canonical(file));
  return birth && noted_ && birth->at <= *noted_;
}

}  // namespace besd
