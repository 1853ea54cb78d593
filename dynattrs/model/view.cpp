#include "dynattrs/model/view.h"

namespace besd {

namespace {

// Nodes lie scattered in memory, and waiting for each in turn is most of what a sum over them costs.
template <class Pointers>
const Node& node_at(const Pointers& nodes, size_t index) {
  constexpr size_t ahead = 8;
  constexpr size_t cache_line = 64;
  if (index + 2 * ahead < nodes.size()) {
    const auto* bytes = reinterpret_cast<const char*>(&*nodes[index + 2 * ahead]);
    for (size_t offset = 0; offset < sizeof(Node) + cache_line; offset += cache_line)
      __builtin_prefetch(bytes + std::min(offset, sizeof(Node) - 1));
    const Node& nearer = *nodes[index + ahead];
    if (nearer.sample) __builtin_prefetch(&nearer.sample->processors);
    __builtin_prefetch(nearer.totals.resources.data());
  }
  return *nodes[index];
}

}  // namespace

NodeView view_of(const Node& node, const NodeQuery& query, SteadyTime now) {
  NodeView view{node.name, *node.inventory};
  if (!query.status) return view;
  NodeStatus& status = view.status.emplace(
      NodeStatus{.state = node.state(), .stale = node.lacks_report(now), .totals = node.totals_at(now)});
  status.oddities = oddities_of(node, query.blind_spots, now);
  if (node.sample) status.sampled_at = node.sample->taken;
  if (query.per_processor && node.measured(now) && !node.sample->processors.empty())
    status.processors = node.sample->processors;
  if (node.measured(now)) status.idle_gpu_activities = node.sample->idle_gpu_activities;
  if (node.allocation) {
    status.activities = node.allocation->activities;
    status.reason = node.allocation->reason;
  }
  return view;
}

NodeView view_of(const NodeGroup& group, const NodeQuery& query, SteadyTime now) {
  NodeView view{"", group.description, group.members.size()};
  TotalsSum sum;
  for (size_t i = 0; i < group.members.size(); ++i) {
    const Node& node = node_at(group.members, i);
    if (i > 0) view.name += ',';
    view.name += node.name;
    if (query.status) sum.add(node, now);
  }
  if (query.status) view.group_status = {sum.result(), sum.nodes_measured()};
  return view;
}

NodeView view_of_cluster(const Snapshot& snapshot, const NodeQuery& query, SteadyTime now) {
  NodeView view;
  TotalsSum sum;
  const Node* previous = nullptr;
  for (size_t i = 0; i < snapshot.size(); ++i) {
    const Node& node = node_at(snapshot, i);
    sum.add(node, now);
    if (previous != nullptr && previous->hardware_class == node.hardware_class) continue;
    for (const auto field : {&Inventory::architecture, &Inventory::os}) {
      const std::string& value = *node.inventory.*field;
      if (previous == nullptr) view.description.*field = value;
      if (view.description.*field != value) (view.description.*field).clear();
    }
    previous = &node;
  }
  const Totals totals = sum.result();
  view.description.processors = totals.processors_configured;
  view.description.memory_bytes = totals.memory_configured;
  if (query.status) view.group_status = {totals, sum.nodes_measured()};
  return view;
}

}  // namespace besd
