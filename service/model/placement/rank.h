// A policy decides in what order to try the nodes where a job fits.
#pragma once

#include "service/model/placement/fit.h"

namespace besd {

enum class Policy { scheduler, best_fit, largest_first, least_loaded };
template <>
inline constexpr auto names_of<Policy> =
    std::to_array<std::string_view>({"scheduler", "best-fit", "largest-first", "least-loaded"});

// The best node first. Ties, and Policy::scheduler, keep the order given.
void rank_nodes(Nodes& nodes, Policy policy, SteadyTime now);
// Counts a single-node job on a node where it fits.
void allocate(Allocation& allocation, const Requirements& needs, const Inventory& inventory);

}  // namespace besd
