// The one rule for which nodes are odd. The filter, the metrics, bes and the status page all go by it.
#pragma once

#include "dynattrs/model/totals.h"

namespace besd {

enum class Oddity { silent, idle_processors, idle_gpu, unallocated_load };
template <>
inline constexpr auto names_of<Oddity> =
    std::to_array<std::string_view>({"silent", "idle-processors", "idle-gpu", "unallocated-load"});

using Oddities = std::vector<Oddity>;

// What the service cannot know just now.
struct BlindSpots {
  bool awaits_reports = false;       // It has just started, so a node that has not reported may be well.
  bool has_old_allocations = false;  // The scheduler is not answering, so its jobs may have ended.
};

Oddities oddities_of(const Node& node, const BlindSpots& blind_spots, SteadyTime now);
Strings names_in(const Oddities& oddities);

}  // namespace besd
