#include "dynattrs/cache/running_sums.h"

#include <algorithm>
#include <unordered_map>

namespace besd {

namespace {

constexpr SteadyTime not_measured = SteadyTime::min();

}  // namespace

RunningSums::RunningSums(const Snapshot& nodes, SteadyTime now)
    : cluster_{view_of_cluster(nodes, {}, now)}, measured_until_(nodes.size(), not_measured) {
  // Equal inventories are shared, and are always in one group.
  std::unordered_map<const Inventory*, size_t> group_by_inventory;
  for (const NodeGroup& group : group_nodes(select_nodes(nodes, {}))) {
    for (const Node* member : group.members) group_by_inventory[member->inventory.get()] = groups_.size();
    groups_.push_back({view_of(group, {}, now)});
  }
  for (size_t position = 0; position < nodes.size(); ++position) {
    const Node& node = *nodes[position];
    group_of_.push_back(group_by_inventory.at(node.inventory.get()));
    put_in(position, node, node.measured(now));
  }
}

void RunningSums::put_in(size_t position, const Node& node, bool is_measured) {
  cluster_.sum.add_as(node, is_measured);
  groups_[group_of_[position]].sum.add_as(node, is_measured);
  measured_until_[position] = is_measured ? node.stale_from : not_measured;
  if (is_measured) none_stale_before_ = std::min(none_stale_before_, node.stale_from);
}

void RunningSums::take_out(size_t position, const Node& node) {
  const bool was_measured = measured_until_[position] != not_measured;
  cluster_.sum.take_out(node, was_measured);
  groups_[group_of_[position]].sum.take_out(node, was_measured);
}

// If the new node's sample is stale already, the next overview notices.
void RunningSums::replace(size_t position, const Node& old_node, const Node& new_node) {
  take_out(position, old_node);
  put_in(position, new_node, new_node.sample != nullptr);
}

Overview RunningSums::overview(const Snapshot& nodes, const NodeQuery& query, SteadyTime now) {
  if (now >= none_stale_before_) {
    none_stale_before_ = SteadyTime::max();
    for (size_t position = 0; position < nodes.size(); ++position) {
      const SteadyTime until = measured_until_[position];
      if (until > now) none_stale_before_ = std::min(none_stale_before_, until);
      if (until > now || until == not_measured) continue;
      take_out(position, *nodes[position]);
      put_in(position, *nodes[position], /*is_measured=*/false);
    }
  }

  const auto with_sums = [&](const Group& group) {
    NodeView view = group.view;
    if (query.status) view.group_status = {group.sum.result(), group.sum.nodes_measured()};
    return view;
  };
  Overview overview{nodes.size(), with_sums(cluster_)};
  if (query.compaction) std::ranges::transform(groups_, std::back_inserter(overview.groups), with_sums);
  return overview;
}

}  // namespace besd
