// The sums of the whole cluster and of each group of like nodes, kept up report by report. So asking for the
// sums costs as much as there are groups, and not as there are nodes. The sums hold while no inventory
// changes.
#pragma once

#include "dynattrs/model/view.h"

namespace besd {

struct Overview {
  Count node_count = 0;
  NodeView cluster;
  std::vector<NodeView> groups;  // If the query is compact.
};

// The node cache's lock guards a RunningSums.
class RunningSums {
 public:
  RunningSums(const Snapshot& nodes, SteadyTime now);

  void replace(size_t position, const Node& old_node, const Node& new_node);
  // The query must select every node. The result is what view_of_cluster() and view_of() would give.
  Overview overview(const Snapshot& nodes, const NodeQuery& query, SteadyTime now);

 private:
  struct Group {
    NodeView view;  // Without the group's sums.
    TotalsSum sum;
  };

  void put_in(size_t position, const Node& node, bool is_measured);
  void take_out(size_t position, const Node& node);

  Group cluster_;
  std::vector<Group> groups_;
  std::vector<size_t> group_of_;
  // For each node that is counted as measured, when the node goes stale. Other nodes have the minimum time.
  std::vector<SteadyTime> measured_until_;
  SteadyTime none_stale_before_ = SteadyTime::max();
};

}  // namespace besd
