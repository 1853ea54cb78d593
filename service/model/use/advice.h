// Judging a job's use. Nothing is said of a job that has run for less than `settle`, or from a figure that
// covers too little of the run.
#pragma once

#include "dynattrs/model/node.h"
#include "service/model/activity/activity.h"

namespace besd {

// Each figure is from 0 to 1.
std::optional<double> processor_efficiency(const Usage& usage);
std::optional<double> gpu_utilization(const Usage& usage);
std::optional<double> coverage_of(std::optional<Duration> measured_for, const Usage& usage);

// The bits of Waste. Each kind of waste has its own advice.
unsigned waste_in(const Usage& usage, Duration settle);
// What was left unused of the given kinds, in processor-seconds. A GPU counts as 16 processors, and 4 GiB as
// one processor.
double size_of_waste(const Usage& usage, unsigned kinds);
// "processors", "memory" and "gpu".
Strings names_of_waste(unsigned kinds);
// Takes one of the names above, or "any". Letter case is ignored.
std::optional<unsigned> waste_named(std::string_view name);

struct Advice {
  std::string code;
  std::string text;  // With the flag to type next time.
};

// `fullest_node_bytes` is the highest peak of memory on any one of the job's nodes.
std::vector<Advice> advise(const Activity& activity, MaybeCount fullest_node_bytes, Duration settle);

}  // namespace besd
