// The totals of one node, or the sums over many.
#pragma once

#include "dynattrs/model/node.h"

namespace besd {

struct ResourceTotals {
  std::string kind;
  std::string model;
  Count configured = 0;
  MaybeCount allocated;
  MaybeCount available;
  std::optional<double> utilization;
  MaybeCount memory_used;
};

struct Totals {
  MaybeCount processors_configured;
  MaybeCount processors_allocated;
  MaybeCount processors_available;
  std::optional<double> processors_busy;
  std::optional<double> processor_utilization;
  std::optional<double> load_average;
  MaybeCount memory_configured;
  MaybeCount memory_allocated;
  MaybeCount memory_unallocated;
  MaybeCount memory_used;
  MaybeCount memory_free;
  std::optional<MemorySource> memory_free_source;
  MaybeCount swap_free;
  std::vector<ResourceTotals> resources;
};

// A node as readers see it. It never changes: a report makes a new one.
struct Node {
  std::string name;
  std::shared_ptr<const Inventory> inventory;
  std::shared_ptr<const Sample> sample;          // Null if nothing was measured.
  std::shared_ptr<const Allocation> allocation;  // Null until the scheduler has answered.
  Time stale_from = 0;
  Count version = 0;         // Unique to this Node.
  Count hardware_class = 0;  // Equal for nodes whose descriptions differ at most in memory and speed.
  Totals totals;             // As they are while the sample is fresh.

  bool stale(Time now) const { return now >= stale_from; }
  bool measured(Time now) const { return sample && !stale(now); }
  std::optional<NodeState> state() const {
    return allocation ? std::optional(allocation->state) : std::nullopt;
  }
  Totals totals_at(Time now) const;
};

// machine_memory is the machine's own total, which a scheduler's figure may understate.
Totals compute_totals(const Inventory& inventory, const Allocation* allocation, const Sample* sample,
                      MaybeCount machine_memory);

class TotalsSum {
 public:
  void add(const Node& node, Time now);
  Totals result() const;
  Count nodes_measured() const { return nodes_measured_; }

 private:
  void add_resources(const Node& node, bool measured);

  Totals sum_;  // Its utilisations are sums until result() divides them.
  Count nodes_measured_ = 0;
  Count processors_measured_ = 0;
  std::vector<Count> devices_measured_;
};

}  // namespace besd
