// The part of Engine that takes what the scheduler's accounting has recorded. A record ends no activity and
// gives no order: it only adds jobs that are over, and figures to those that have ended.
#include <ranges>

#include "service/core/engine/engine.h"
#include "service/core/engine/recorded_runs.h"

namespace besd {

namespace {

// Ids are given out again, and a job gets a new key with each requeue. So the times must meet as well.
bool is_record_of_activity(const RecordedRun& record, const Activity& known) {
  const Activity& job = record.job;
  if (known.is_array() || known.account != job.account) return false;
  const Duration slack = record.was_requeued ? longest_requeue : 0ms;
  const bool began_before_its_end = !known.ended || job.submitted < *known.ended;
  return began_before_its_end && job.ended.value_or(job.submitted) + slack > known.submitted;
}

std::optional<Activity> activity_of_record(const StoreReader& store, const RecordedRun& record) {
  std::optional<Activity> found;
  for (Activity& known : store.with_local_id(record.job.local_id)) {
    if (known.scheduler_key == record.job.scheduler_key) return std::move(known);
    if (is_record_of_activity(record, known)) found = std::move(known);
  }
  return found;
}

bool is_spare_copy(const StoreWriter& store, const RecordedRun& record) {
  const auto ours = store.activity_with_tag(record.tag.text, record.job.account);
  return ours && record.tag.is_copy(record.job, *ours);
}

// The record of a requeued job has the time of its last requeue as that of its submission.
Time first_submitted(const RecordedRun& record, const std::vector<StoredRun>& runs) {
  Time submitted = record.job.submitted;
  for (const StoredRun& earlier : std::views::reverse(runs)) {
    const Run& run = earlier.run;
    const bool leads_up = run.started < submitted && run.ended + longest_requeue > submitted;
    if (earlier.id == -record.number && leads_up) submitted = run.started - run.wait.value_or(0ms);
  }
  return submitted;
}

}  // namespace

void Engine::take_records(std::span<const RecordedRun> records, Time listed_since) {
  writer_.write_and_wait([&](Transaction& transaction) {
    for (const RecordedRun& record : records) take_record(transaction, record, listed_since);
  });
}

void Engine::take_record(Transaction& transaction, const RecordedRun& record, Time listed_since) {
  std::optional<Activity> activity = activity_of_record(transaction.store, record);
  std::vector<StoredRun> runs = runs_like(transaction.store, record);
  if (activity && activity->has_ended() && !record.was_requeued)
    complete_from_record(transaction, *activity, record.job);
  const bool is_to_be_listed = !activity && !record.was_requeued && record.job.ended >= listed_since;
  if (is_to_be_listed && !is_spare_copy(transaction.store, record))
    activity = list_recorded(transaction, record, runs);
  save_recorded_run(transaction.store, record, std::move(runs), activity);
}

Activity Engine::list_recorded(Transaction& transaction, const RecordedRun& record,
                               const std::vector<StoredRun>& runs) {
  Activity job = record.job;
  job.backend = backend_name_;
  job.submitted = first_submitted(record, runs);
  if (!record.array.local_id.empty()) {
    const Activity array = outside_array_of(transaction.store, job, record.array);
    job.parent = array.id;
    Activity counted = array;
    if (job.started) counted.started = std::min(*job.started, array.started.value_or(*job.started));
    count_element(counted, nullptr, job, array.ended.value_or(array.submitted));
    save_quietly(transaction, array, std::move(counted));
  }
  transaction.store.insert(job);
  transaction.after_commit.emplace_back([this, job] { listener_.changed(job); });
  return job;
}

void Engine::complete_from_record(Transaction& transaction, const Activity& known, const Activity& recorded) {
  Activity after = known;
  for (const auto name : {&Activity::project, &Activity::partition, &Activity::quality_of_service}) {
    if (!(recorded.*name).empty()) after.*name = recorded.*name;
  }
  Usage& usage = after.usage;
  const Usage& gathered = recorded.usage;
  const bool was_measured =
      usage.processors_measured_for || usage.memory_measured_for || usage.gpus_measured_for;
  if (!was_measured && usage.wall_time &&
      (gathered.processors_measured_for || gathered.memory_measured_for)) {
    usage.source = gathered.source;
    usage.user_time = gathered.user_time;
    usage.system_time = gathered.system_time;
    usage.processors_measured_for = gathered.processors_measured_for;
    usage.peak_memory_bytes = gathered.peak_memory_bytes;
    usage.memory_measured_for = gathered.memory_measured_for;
    if (listener_.complete_usage) listener_.complete_usage(after);
  }
  if (const auto array = transaction.store.activity(known.parent.value_or(0)); array && after != known) {
    Activity charged = *array;
    charged.project = after.project;
    charged.quality_of_service = after.quality_of_service;
    if (charged.partition.empty()) charged.partition = after.partition;
    save_quietly(transaction, *array, std::move(charged));
  }
  save_quietly(transaction, known, std::move(after));
}

// With no consequences, and no order to any executor.
void Engine::save_quietly(Transaction& transaction, const Activity& before, Activity after) {
  if (after == before) return;
  transaction.store.update(after, before);
  transaction.after_commit.emplace_back([this, after = std::move(after)] { listener_.changed(after); });
}

}  // namespace besd
