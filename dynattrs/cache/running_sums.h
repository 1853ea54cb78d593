// The sums of the whole cluster and of each group of like nodes, kept up report by report. So asking for them
// costs as much as there are groups, and not as there are nodes. They hold while no inventory changes.
#pragma once

#include "dynattrs/model/view.h"

namespace besd {

struct Overview {
  Count node_count = 0;
  NodeView cluster;
  std::vector<NodeView> groups;  // If the query is compact.
};

// The cache's lock guards it.
class RunningSums {
 public:
  RunningSums(const Snapshot& nodes, SteadyTime now);

  void replace(size_t position, const Node& old_node, const Node& new_node);
  // The query must select every node. It is as view_of_cluster() and view_of() would give it.
  Overview overview(const Snapshot& nodes, const NodeQuery& query, SteadyTime now);

 private:
  struct Group {
    NodeView view;  // Without its sums.
    TotalsSum sum;
  };

  void put_in(size_t position, const Node& node, bool is_measured);
  void take_out(size_t position, const Node& node);

  Group cluster_;
  std::vector<Group> groups_;
  std::vector<size_t> group_of_;
  // For each node that is counted as measured, when it goes stale. The others have the minimum.
  std::vector<SteadyTime> measured_until_;
  SteadyTime none_stale_before_ = SteadyTime::max();
};

}  // namespace besd
