#include "service/execution/batch/outside_job.h"

#include <fmt/format.h>

#include "service/execution/batch/tracked_job.h"

namespace besd {

namespace {

// A script may submit itself again under the path that carries its tag, and that is a job of its own.
bool is_late_copy(const Activity& found, const Activity& ours) {
  if (!ours.started || !ours.backend_note.starts_with(batch_note::one_copy)) return true;
  return found.local_id == ours.local_id ||
         found.submitted < std::chrono::floor<std::chrono::seconds>(*ours.started);
}

}  // namespace

Activity outside_activity(const ListedJob& row) {
  Activity activity{.owner = {Owner::Kind::account, row.account},
                    .account = row.account,
                    .name = row.name,
                    .project = row.project,
                    .submitted = row.submitted};
  if (!row.array_id.empty()) activity.array_index = row.array_index;
  return activity;
}

OutsideArray outside_array(const ListedJob& row) {
  if (row.array_id.empty()) return {};
  return {row.array_id, fmt::format("array {} {} ", row.array_id, row.uid)};
}

FoundTag tag_of(const ListedJob& row) {
  const auto is_copy = [attempt = row.attempt](const Activity& found, const Activity& ours) {
    return attempt < ours.attempt() || is_late_copy(found, ours);
  };
  return {row.tag, is_copy};
}

}  // namespace besd
