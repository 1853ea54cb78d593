// One node, with its totals.
#pragma once

#include "dynattrs/model/metrics.h"

namespace besd {

// A node as readers see it. A Node never changes: a report makes a new Node.
struct Node {
  std::string name;
  std::shared_ptr<const Inventory> inventory;
  std::shared_ptr<const Sample> sample;          // Null if nothing was measured.
  std::shared_ptr<const Allocation> allocation;  // Null until the scheduler has answered.
  SteadyTime stale_from;
  Count hardware_class = 0;  // Equal for nodes whose descriptions differ at most in memory and speed.
  Totals totals;             // The totals while the sample is fresh.
  bool has_agent = true;     // Without an agent, the sample is the scheduler's.

  bool stale(SteadyTime now) const { return now >= stale_from; }
  bool lacks_report(SteadyTime now) const { return has_agent && stale(now); }
  bool measured(SteadyTime now) const { return sample && !stale(now); }
  std::optional<NodeState> state() const {
    return allocation ? std::optional(allocation->state) : std::nullopt;
  }
  Totals totals_at(SteadyTime now) const;
};

// machine_memory is the machine's own total, which a scheduler's figure may understate.
Totals compute_totals(const Inventory& inventory, const Allocation* allocation, const Sample* sample,
                      MaybeCount machine_memory);

}  // namespace besd
