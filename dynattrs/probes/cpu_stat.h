// This probe reads processor use from /proc/stat, and the load from /proc/loadavg.
#pragma once

#include <map>

#include "dynattrs/model/node.h"

namespace besd {

// user, nice, system, idle, iowait, irq, softirq and steal ticks, by processor number. Guest time is left
// out, since the kernel already counts guest time in user. An offline processor has no entry.
using ProcessorTicks = std::map<std::uint32_t, std::array<Count, 8>>;

ProcessorTicks parse_cpu_stat(std::string_view text);
// A processor whose counters did not move, or that is missing from either reading, is left out.
std::vector<ProcessorUse> utilization_between(const ProcessorTicks& before, const ProcessorTicks& after);
double parse_five_minute_load(std::string_view text);

}  // namespace besd
