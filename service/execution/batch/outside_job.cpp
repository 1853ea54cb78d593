#include "service/execution/batch/outside_job.h"

#include <fmt/format.h>

#include "service/execution/batch/tracked_job.h"

namespace besd {

namespace {

// A script may submit itself again under the path that carries its tag, and that is a job of its own.
bool is_late_copy(const Activity& found, const Activity& ours) {
  if (!ours.started || !ours.backend_note.starts_with(batch_note::one_copy)) return true;
  // An earlier attempt's copy may have been requeued in the second in which the next attempt began.
  if (ours.attempt() > 0 && found.submitted <= *ours.started) return true;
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

FoundTag tag_of(const ListedJob& row) { return {row.tag, is_late_copy}; }

}  // namespace besd
