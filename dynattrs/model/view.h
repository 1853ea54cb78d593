// A node or a group as an answer shows it. The service makes these views, and the client reads them back.
#pragma once

#include "dynattrs/model/node_query.h"

namespace besd {

struct NodeStatus {
  std::optional<NodeState> state;
  std::optional<Time> sampled_at;
  bool stale = false;
  Totals totals;
  std::optional<std::vector<ProcessorUse>> processors;
  std::vector<std::int64_t> activities;
  NodeReason reason;
  std::vector<std::int64_t> idle_gpu_activities;
  Oddities oddities;
};

// A past status holds until the time of the next PastStatus.
struct PastStatus {
  Time at;
  std::optional<NodeStatus> status;  // Absent in a gap.
};

struct GroupStatus {
  Totals totals;
  Count nodes_measured = 0;
};

struct NodeView {
  std::string name;  // Of a group: the members' names, joined by commas.
  Inventory description;
  MaybeCount node_count;
  std::optional<NodeStatus> status;
  std::optional<GroupStatus> group_status;
  std::optional<std::vector<PastStatus>> history;
};

NodeView view_of(const Node& node, const NodeQuery& query, SteadyTime now);
NodeView view_of(const NodeGroup& group, const NodeQuery& query, SteadyTime now);
// Processors and memory are sums. System and architecture are stated only if all nodes agree.
NodeView view_of_cluster(const Snapshot& snapshot, const NodeQuery& query, SteadyTime now);

}  // namespace besd
