#include "service/core/engine/recorded_runs.h"

namespace besd {

namespace {

// The scheduler counts whole seconds, and a job notes its own start a moment later.
constexpr Duration start_slack = 2s;
constexpr Duration nameless_slack = 2min;

template <class IsCandidate>
std::optional<StoredRun> nearest(const std::vector<StoredRun>& runs, const Run& run,
                                 IsCandidate is_candidate) {
  std::optional<StoredRun> best;
  const auto distance = [&](const StoredRun& stored) {
    return std::chrono::abs(stored.run.started - run.started);
  };
  for (const StoredRun& stored : runs) {
    if (is_candidate(stored) && (!best || distance(stored) < distance(*best))) best = stored;
  }
  return best;
}

std::optional<StoredRun> same_run(const StoreReader& store, const StoredRun& recorded, bool was_requeued,
                                  const std::vector<StoredRun>& like) {
  const Run& run = recorded.run;
  const auto was_read_before = [&](const StoredRun& stored) {
    return stored.is_recorded && stored.run.started == run.started && stored.run.ended == run.ended;
  };
  if (auto found = nearest(like, run, was_read_before)) return found;

  const auto was_seen = [&](const StoredRun& stored) {
    const Time started = stored.run.started;
    if (stored.is_recorded)
      return started == run.started && stored.run.allocated_time > 0ms && run.allocated_time > 0ms;
    const bool is_inside =
        started >= run.started - start_slack && started < std::max(run.started + start_slack, run.ended);
    return is_inside || (stored.id == recorded.id && !was_requeued);
  };
  if (auto found = nearest(like, run, was_seen)) return found;

  // Formats 3 to 5 kept no scheduler's id with a run, so a run whose activity had expired is known only by
  // its likeness.
  const auto is_alike = [&](const StoredRun& stored) {
    return stored.payer.account == recorded.payer.account && stored.run.processors == run.processors &&
           std::chrono::abs(stored.run.started - run.started) <= nameless_slack;
  };
  return nearest(store.runs_with_no_local_id({run.ended - nameless_slack, run.ended + nameless_slack}), run,
                 is_alike);
}

// The accounting knows no owner, and may know nothing of GPUs.
void add_what_was_seen(StoredRun& recorded, const Payer& payer, const Run& seen) {
  recorded.payer.owner_key = payer.owner_key;
  if (recorded.payer.project.empty()) recorded.payer.project = payer.project;
  if (!payer.gpu_model.empty()) recorded.payer.gpu_model = payer.gpu_model;
  Run& run = recorded.run;
  if (run.gpus.value_or(0) == 0 && seen.gpus) run.gpus = seen.gpus;
  for (const auto measured : {&Run::processor_time, &Run::gpu_time, &Run::peak_memory}) {
    if (seen.*measured) run.*measured = seen.*measured;
  }
}

}  // namespace

std::vector<StoredRun> runs_like(const StoreReader& store, const RecordedRun& record) {
  std::vector<StoredRun> runs = store.runs_with_local_id(record.job.local_id);
  std::erase_if(runs, [&](const StoredRun& run) { return run.payer.account != record.job.account; });
  return runs;
}

void save_recorded_run(StoreWriter& store, const RecordedRun& record, std::vector<StoredRun> like,
                       const std::optional<Activity>& activity) {
  const Activity& job = record.job;
  // The job's earlier runs may have been read before the job was listed.
  for (StoredRun& earlier : like) {
    if (!activity || earlier.id != -record.number ||
        earlier.run.ended + longest_requeue < activity->submitted)
      continue;
    const StoredRun before = earlier;
    earlier.id = activity->id;
    store.save_run(earlier, &before);
  }
  if (!job.started || !job.usage.wall_time) return;

  StoredRun recorded{activity ? activity->id : -record.number, Payer::of(job), Run::of(job), job.local_id,
                     true};
  if (activity) add_what_was_seen(recorded, Payer::of(*activity), {.gpus = activity->usage.gpus});
  const std::optional<StoredRun> before = same_run(store, recorded, record.was_requeued, like);
  if (before) add_what_was_seen(recorded, before->payer, before->run);
  if (before && !activity) recorded.id = before->id;
  if (recorded != before) store.save_run(recorded, before ? &*before : nullptr);
}

}  // namespace besd
