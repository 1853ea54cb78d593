// The sums of many nodes' totals. The sums are kept in whole numbers, so a node can be taken out again
// exactly, and a sum that is kept up through every report equals a sum that is made anew.
#pragma once

#include "dynattrs/model/totals.h"

namespace besd {

class TotalsSum {
 public:
  void add(const Node& node, SteadyTime now) { add_as(node, node.measured(now)); }
  void add_as(const Node& node, bool is_measured) { count(node, is_measured, 1); }
  // `was_measured` must be as when the node was added.
  void take_out(const Node& node, bool was_measured) { count(node, was_measured, -1); }

  Totals result() const;
  Count nodes_measured() const { return nodes_measured_; }

 private:
  // Of the values that are known. Fractions are in millionths.
  struct KnownSum {
    Count sum = 0;
    Count weight = 0;

    void count(const MaybeCount& value, std::int64_t times);
    void count(const std::optional<double>& value, std::int64_t times);
    void give(MaybeCount& total) const;
    void give(std::optional<double>& total) const;
  };

  struct ResourceSum {
    std::string kind;
    std::string model;
    Count configured = 0;
    KnownSum allocated;
    KnownSum available;
    KnownSum memory_used;
    KnownSum utilization;  // Each device has a weight of one.
    Count nodes_measured = 0;
  };

  void count(const Node& node, bool is_measured, std::int64_t times);
  void count_coverage(const Totals& totals, bool is_measured, std::int64_t times);
  void count_resource(const ResourceTotals& resource, bool is_measured, std::int64_t times);

  std::array<KnownSum, row_count(node_metrics)> metrics_;
  std::vector<ResourceSum> resources_;
  // The nodes whose free memory is counted, by the figure's source. The last entry counts the nodes that name
  // no source.
  std::array<Count, names_of<MemorySource>.size() + 1> by_memory_source_{};
  Count nodes_measured_ = 0;
  Count processors_measured_ = 0;
  SumCoverage coverage_;
};

}  // namespace besd
