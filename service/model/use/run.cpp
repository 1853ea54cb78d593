#include "service/model/use/run.h"

namespace besd {

Payer Payer::of(const Activity& activity) {
  return {activity.account,   activity.owner.key(),        activity.project,
          activity.partition, activity.quality_of_service, activity.usage.gpu_model};
}

Run Run::of(const Activity& activity) {
  const Usage& usage = activity.usage;
  const Time started = activity.started.value();
  Run run{.started = started,
          .ended = started + usage.wall_time.value(),
          .processors = usage.processors.value_or(0),
          .usable_processors = usage.processors.value_or(0),
          .gpus = usage.gpus,
          .memory_bytes = usage.memory_bytes,
          .allocated_time = usage.allocated_time.value_or(usage.wall_time.value()),
          .wait = std::max(0ms, started - activity.queued.value_or(activity.submitted))};
  run.add_use(usage);
  return run;
}

void Run::add_use(const Usage& usage) {
  usable_processors = usage.usable_processors.value_or(usable_processors);
  const Duration busy = usage.user_time.value_or(0ms) + usage.system_time.value_or(0ms);
  if (usage.processors_measured_for > 0ms) processor_time = {busy.count(), *usage.processors_measured_for};
  if (usage.gpus_measured_for > 0ms)
    gpu_time = {usage.gpu_time.value_or(0ms).count(), *usage.gpus_measured_for};
  if (usage.memory_measured_for > 0ms)
    peak_memory = {usage.peak_memory_bytes.value_or(0), *usage.memory_measured_for};
}

Usage Run::usage() const {
  Usage usage{.processors = processors,
              .memory_bytes = memory_bytes,
              .gpus = gpus,
              .usable_processors = usable_processors,
              .wall_time = ended - started};
  if (processor_time) {
    usage.user_time = Duration(processor_time->amount);
    usage.processors_measured_for = processor_time->measured_for;
  }
  if (gpu_time) {
    usage.gpu_time = Duration(gpu_time->amount);
    usage.gpus_measured_for = gpu_time->measured_for;
  }
  if (peak_memory) {
    usage.peak_memory_bytes = peak_memory->amount;
    usage.memory_measured_for = peak_memory->measured_for;
  }
  return usage;
}

}  // namespace besd
