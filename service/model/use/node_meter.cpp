#include "service/model/use/node_meter.h"

namespace besd {

namespace {

constexpr Count rounds_to_prove_a_counter = 3;

// A report can be late on its way, and the report before early.
Duration longest_after(Duration interval) { return interval * 3 / 2 + 250ms; }

}  // namespace

void NodeMeter::add(const JobSample* sample, const JobSamples& round, Duration at, bool is_suspended) {
  const Duration elapsed = std::max(0ms, at - last_at);
  const bool follows_last = elapsed <= longest_after(round.interval);
  Duration covered = follows_last ? elapsed : round.interval;
  if (is_suspended) covered = 0ms;
  if (sample != nullptr || covered != elapsed || sees_gpu_users != round.sees_gpu_users)
    count_unlisted(last_at);
  last_at = at;
  interval = round.interval;
  sees_gpu_users = round.sees_gpu_users;
  if (sample == nullptr) return add_unlisted(elapsed, covered);

  add_processor_time(*sample, is_suspended ? 0ms : elapsed, covered);
  was_listed = true;
  memory_now = sample->memory_bytes;
  if (memory_now) memory_measured_for += covered;
  peak_memory_bytes = std::max(peak_memory_bytes, memory_now.value_or(0));
  peak_memory_with_cache_bytes = std::max(peak_memory_with_cache_bytes, sample->peak_memory_with_cache_bytes);
  mapped_file_bytes = std::max(mapped_file_bytes, sample->mapped_file_bytes);
  add_gpus(sample->gpus, covered);
}

NodeMeter NodeMeter::settled(Duration end) const {
  NodeMeter copy = *this;
  copy.count_unlisted(end);
  return copy;
}

bool NodeMeter::is_fresh(Duration at) const {
  return interval > 0ms && at - last_at <= 2 * longest_after(interval);
}

bool NodeMeter::shows_idle_gpus() const {
  return sees_gpu_users && gpus_now.measured == gpus_now.used && gpus_now.busy < 0.005;
}

void NodeMeter::count_unlisted(Duration end) {
  const Duration after_the_end = std::max(0ms, last_at - end);
  const Duration idle = std::max(0ms, unlisted_for - after_the_end);
  unlisted_for = 0ms;
  processors_measured_for += idle;
  memory_measured_for += idle;
  if (sees_gpu_users) gpu_users_seen_for += idle;
}

void NodeMeter::add_unlisted(Duration elapsed, Duration covered) {
  // What the job used between the last round and its going is not known.
  const bool has_just_gone = was_listed;
  was_listed = false;
  // A counter that first appears after this round tells nothing of any gap before.
  if (!counter) counter = ProcessorTime{};
  gpus_now = {};
  processors_now.reset();
  memory_now.reset();
  if (has_just_gone || elapsed == 0ms) return;
  processors_now = 0;
  memory_now = 0;
  unlisted_for += covered;
}

void NodeMeter::add_processor_time(const JobSample& sample, Duration elapsed, Duration covered) {
  processors_now.reset();
  std::optional<ProcessorTime> before = std::exchange(counter, sample.processor_time);
  const Count id_before = std::exchange(counter_id, sample.counter_id);
  if (!counter) return;

  if (!before) {
    if (!sample.counts_from_start) return;
    processor_time = *counter;
    processors_measured_for = last_at;
    if (last_at > 0ms && covered == last_at)
      processors_now = in_seconds(counter->total()) / in_seconds(last_at);
    return;
  }
  // Slurm may begin the count again with each step. Nobody knows what the step before used at its end, so
  // such an interval is not measured. A counter that has fallen may also begin anew unseen, between two
  // rises.
  const bool has_fallen = counter->total() < before->total();
  const bool is_another_counter = counter_id != id_before && (was_listed || before->total() > 0ms);
  if (has_fallen && !is_another_counter) rounds_in_doubt = rounds_to_prove_a_counter;
  if (has_fallen || is_another_counter) return;
  if (rounds_in_doubt > 0) {
    --rounds_in_doubt;
    return;
  }
  // An agent that has restarted may have begun its count anew, and lost the steps that had ended.
  if (!sample.counts_from_start && covered != elapsed) return;
  const Duration growth = counter->total() - before->total();
  // Version 1 of cgroups counts its system time coarsely, so that the rest can seem to shrink.
  const Duration system = std::min(growth, counter->beyond(*before).system);
  processor_time = processor_time + ProcessorTime{growth - system, system};
  processors_measured_for += elapsed;
  if (elapsed > 0ms) processors_now = in_seconds(growth) / in_seconds(elapsed);
}

void NodeMeter::add_gpus(const GpuSample& gpus, Duration covered) {
  gpus_now = gpus;
  gpus_busy += gpus.busy * in_seconds(covered);
  gpus_measured += static_cast<double>(gpus.measured) * in_seconds(covered);
  peak_gpu_memory_bytes = std::max(peak_gpu_memory_bytes, gpus.memory_bytes);
  if (!sees_gpu_users) return;
  gpus_in_use += static_cast<double>(gpus.used) * in_seconds(covered);
  gpu_users_seen_for += covered;
}

}  // namespace besd
