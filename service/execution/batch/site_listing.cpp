#include "service/execution/batch/site_listing.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "dynattrs/model/hostlist.h"

namespace besd {

namespace {

// The reason why a node was drained says more than any reason of ours.
void give_reason(ListedNode& node, std::string text) {
  if (node.allocation.reason.text.empty()) node.allocation.reason.text = std::move(text);
}

void mark_closed(std::vector<ListedNode>& nodes, const std::vector<Partition>& partitions) {
  Strings up;
  for (const Partition& partition : partitions) {
    if (partition.state == PartitionState::up) up.push_back(partition.name);
  }
  for (ListedNode& node : nodes) {
    node.allocation.closed = !contains_any(up, node.inventory.partitions);
    if (node.allocation.closed) give_reason(node, "it is in no partition that is up");
  }
}

void mark_reserved(std::vector<ListedNode>& nodes, const std::vector<ListedReservation>& reservations) {
  if (reservations.empty()) return;
  std::unordered_map<std::string_view, ListedNode*> by_name;
  for (ListedNode& node : nodes) by_name[node.name] = &node;
  for (const ListedReservation& reservation : reservations) {
    for (const auto& name : expand_hostlist(reservation.hostlist)) {
      const auto found = by_name.find(name);
      if (found == by_name.end()) continue;
      ListedNode& node = *found->second;
      Count processors = node.inventory.processors.value_or(0);
      processors = std::min(processors, reservation.processors.value_or(processors));
      if (const auto part = reservation.cores.find(name); part != reservation.cores.end())
        processors = part->second * node.processors_per_core;
      node.allocation.reserved.push_back({reservation.from, processors});
      if (!reservation.from) give_reason(node, "reserved for " + reservation.name);
    }
  }
}

// We cannot tell how much of the node a hidden reservation takes, so none of the node is offered.
void mark_hidden_reservations(std::vector<ListedNode>& nodes) {
  for (ListedNode& node : nodes) {
    if (!node.is_reserved || node.allocation.processors_reserved() > 0) continue;
    node.allocation.reserved.push_back({std::nullopt, node.inventory.processors.value_or(0)});
    give_reason(node, "reserved");
  }
}

// All that is known of a hidden node is its name and its partitions.
Snapshot stand_ins_for_hidden(const std::vector<ListedNode>& nodes,
                              const std::vector<Partition>& partitions) {
  std::unordered_set<std::string_view> listed;
  std::unordered_map<std::string_view, Count> listed_in;
  for (const ListedNode& node : nodes) {
    listed.insert(node.name);
    for (const auto& partition : node.inventory.partitions) ++listed_in[partition];
  }
  std::map<std::string, Inventory> hidden;
  for (const Partition& partition : partitions) {
    if (partition.figures.node_count == listed_in[partition.name]) continue;
    for (const auto& name : expand_hostlist(partition.hostlist)) {
      if (!listed.contains(name)) hidden[name].partitions.push_back(partition.name);
    }
  }
  const auto allocation = std::make_shared<const Allocation>(Allocation{.never_booted = true});
  Snapshot stand_ins;
  for (auto& [name, inventory] : hidden) {
    auto described = std::make_shared<const Inventory>(std::move(inventory));
    stand_ins.push_back(std::make_shared<const Node>(Node{name, std::move(described), nullptr, allocation}));
  }
  return stand_ins;
}

}  // namespace

void mark_what_is_not_free(SiteListing& listing) {
  if (!listing.nodes) return;
  if (listing.reservations) mark_reserved(*listing.nodes, *listing.reservations);
  mark_hidden_reservations(*listing.nodes);
  if (listing.partitions) mark_closed(*listing.nodes, *listing.partitions);
}

SiteRules rules_of(const SiteListing& listing, const SchedulerConfig& config,
                   EntitlementsByAccount entitlements) {
  static const std::vector<ListedNode> no_nodes;
  SiteRules rules{.default_memory_per_processor = config.default_memory_per_processor,
                  .default_memory_per_node = config.default_memory_per_node,
                  .max_memory_per_processor = config.max_memory_per_processor,
                  .gives_whole_nodes = config.gives_whole_nodes,
                  .entitlements = std::move(entitlements),
                  .allocates_memory = config.allocates_memory,
                  .rewrites_jobs = config.rewrites_jobs,
                  .may_lift_limits = config.has_accounting,
                  .hides_all_nodes = !listing.nodes,
                  .hides_partitions = !listing.partitions};
  if (listing.partitions) rules.partitions = *listing.partitions;
  for (const ListedNode& node : listing.nodes ? *listing.nodes : no_nodes) {
    rules.processors_per_core[node.name] = node.processors_per_core;
    rules.most_processors_per_core = std::max(rules.most_processors_per_core, node.processors_per_core);
  }
  rules.hidden_nodes = stand_ins_for_hidden(listing.nodes ? *listing.nodes : no_nodes, rules.partitions);
  return rules;
}

}  // namespace besd
