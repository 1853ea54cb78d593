// The part of a filter's answer that is about nodes and partitions, as one caller sees them.
#pragma once

#include "service/core/service/service_parts.h"

namespace besd {

Submitter submitter_for(const std::string& account, const SiteRules& rules);
BlindSpots blind_spots_of(const ServiceParts& parts, SteadyTime now);

class NodeListing {
 public:
  NodeListing(const ServiceParts& parts, const Caller& caller, const Filter& filter,
              const StoreReader& store);

  // The whole cluster too. The answer has its time and the scheduler's contact already.
  void add_to(FilterAnswer& answer);

 private:
  bool needs_each_node() const;
  void take_snapshot();
  void add_cluster(FilterAnswer& answer);
  std::optional<std::string> why_nodes_are_unknown(const FilterAnswer& answer) const;
  void add_partitions(FilterAnswer& answer) const;
  Fit fit_of_waiting(ActivityId id, const Nodes& nodes) const;
  void add_nodes(Nodes nodes, FilterAnswer& answer) const;

  const ServiceParts& parts_;
  const Caller& caller_;
  const Filter& filter_;
  const StoreReader& store_;
  const std::shared_ptr<const SiteRules> rules_;
  const Submitter submitter_;
  // Both snapshots are null if the cache's running sums answer the filter. In the caller's snapshot, nothing
  // is available on a node whose partitions are closed to the caller.
  std::shared_ptr<const Snapshot> everyones_snapshot_;
  std::shared_ptr<const Snapshot> snapshot_;
  std::optional<Time> at_;
};

}  // namespace besd
