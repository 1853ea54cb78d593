// What a job has left unused. That counts as waste only if the job could have asked for less. Nothing is said
// of a job that has run for less than `settle`, or from a figure that covers too little of the run.
#pragma once

#include "service/model/activity/activity.h"

namespace besd {

// Advice leaves this much room above what a job has used.
constexpr double headroom = 1.2;

// Each figure is from 0 to 1.
std::optional<double> processor_efficiency(const Usage& usage);
std::optional<double> gpu_utilization(const Usage& usage);
std::optional<double> coverage_of(std::optional<Duration> measured_for, const Usage& usage);

bool has_settled(const Usage& usage, Duration settle);
double busy_processors(const Usage& usage);
bool knows_memory(const Usage& usage);

// A request for processors.
struct JobSize {
  std::int64_t nodes = 1;
  std::int64_t tasks = 1;
  std::int64_t per_task = 1;
  bool is_exclusive = false;

  std::int64_t processors() const { return tasks * per_task; }
  bool operator==(const JobSize&) const = default;
};
JobSize size_asked_for(const Usage& usage);
// As asked for, less the nodes that did nothing.
JobSize size_without_idle_nodes(const Usage& usage);
// A smaller size that would do the same work, or else size_without_idle_nodes().
JobSize size_needed(const Usage& usage);

bool has_spare_memory(const Usage& usage);
// The GPUs that the job could have done without, and those that it could not refuse.
std::int64_t spare_gpus(const Usage& usage);
std::int64_t unwanted_gpus(const Usage& usage);
// Of the GPUs that the job asked for, if they were little used.
std::optional<double> low_gpu_utilization(const Usage& usage);

// The bits of Waste. Each kind of waste has its own advice.
unsigned waste_in(const Usage& usage, Duration settle);
// What was left unused of the given kinds, in processor-seconds. A GPU counts as 16 processors, and 4 GiB as
// one processor.
double size_of_waste(const Usage& usage, unsigned kinds);
// "processors", "memory" and "gpu".
Strings names_of_waste(unsigned kinds);
// Takes one of the names above, or "any". Letter case is ignored.
std::optional<unsigned> waste_named(std::string_view name);

constexpr std::int64_t divided_up(std::int64_t amount, std::int64_t parts) {
  return (amount + parts - 1) / parts;
}

}  // namespace besd
