#include "dynattrs/model/view.h"

namespace besd {

NodeView view_of(const Node& node, const NodeQuery& query, Time now) {
  NodeView view{node.name, *node.inventory};
  if (!query.status) return view;
  NodeStatus& status = view.status.emplace(
      NodeStatus{.state = node.state(), .stale = node.stale(now), .totals = node.totals_at(now)});
  if (node.sample) status.sampled_at = node.sample->taken;
  if (query.per_processor && node.measured(now) && !node.sample->processors.empty())
    status.processors = node.sample->processors;
  if (node.allocation) status.activities = node.allocation->activities;
  return view;
}

NodeView view_of(const NodeGroup& group, const NodeQuery& query, Time now) {
  NodeView view{"", group.description, group.members.size()};
  TotalsSum sum;
  for (const Node* node : group.members) {
    if (!view.name.empty()) view.name += ',';
    view.name += node->name;
    if (query.status) sum.add(*node, now);
  }
  if (query.status) view.group_status = {sum.result(), sum.nodes_measured()};
  return view;
}

NodeView view_of_cluster(const Snapshot& snapshot, const NodeQuery& query, Time now) {
  NodeView view;
  TotalsSum sum;
  const Node* previous = nullptr;
  for (const auto& node : snapshot) {
    sum.add(*node, now);
    if (previous != nullptr && previous->likeness == node->likeness) continue;
    for (const auto field : {&Inventory::architecture, &Inventory::os}) {
      const std::string& value = *node->inventory.*field;
      if (previous == nullptr) view.description.*field = value;
      if (view.description.*field != value) (view.description.*field).clear();
    }
    previous = node.get();
  }
  const Totals totals = sum.result();
  view.description.processors = totals.processors_configured;
  view.description.memory_bytes = totals.memory_configured;
  if (query.status) view.group_status = {totals, sum.nodes_measured()};
  return view;
}

}  // namespace besd
