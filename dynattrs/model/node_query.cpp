#include "dynattrs/model/node_query.h"

#include <algorithm>
#include <span>
#include <unordered_map>

#include <fmt/format.h>

namespace besd {

namespace {

// What nodes are grouped by, in order. The hardware class must be equal, and the others within 1%.
constexpr size_t by_hardware_class = 0;
constexpr size_t by_memory = 1;
constexpr size_t by_speed = 2;
constexpr size_t by_virtual_memory = 3;
constexpr size_t measure_count = 4;

// One distinct inventory. A cluster has far fewer variants than nodes, so the variants are sorted.
struct Variant {
  const Inventory* inventory;
  std::array<Count, measure_count> measures;  // 0 is unknown.
  size_t group = 0;
};

void add_group(std::span<Variant*> variants, std::vector<NodeGroup>& groups) {
  const auto smallest = [&](size_t measure) {
    Count least = variants.front()->measures.at(measure);
    for (const Variant* variant : variants) least = std::min(least, variant->measures.at(measure));
    return least;
  };
  Inventory description = *variants.front()->inventory;
  if (description.memory_bytes) description.memory_bytes = smallest(by_memory);
  if (description.processor_hz) description.processor_hz = smallest(by_speed);
  if (description.virtual_memory_bytes())
    description.swap_bytes = smallest(by_virtual_memory) - smallest(by_memory);
  for (Variant* variant : variants) variant->group = groups.size();
  groups.push_back({std::move(description), {}});
}

// Splits the variants by this measure, and each part by the next. What stays together is a group.
void assign_groups(std::span<Variant*> variants, size_t measure, std::vector<NodeGroup>& groups) {
  if (measure == measure_count) {
    add_group(variants, groups);
    return;
  }
  const auto value = [measure](const Variant* variant) { return variant->measures.at(measure); };
  std::ranges::sort(variants, {}, value);
  while (!variants.empty()) {
    const Count least = value(variants.front());
    const Count tolerance = measure == by_hardware_class ? 0 : least / 100;
    const Count most = least + tolerance;
    const size_t size = std::ranges::upper_bound(variants, most, {}, value) - variants.begin();
    assign_groups(variants.first(size), measure + 1, groups);
    variants = variants.subspan(size);
  }
}

bool is_odd_as_asked(const Node& node, const NodeQuery& query, SteadyTime now) {
  const Oddities found = oddities_of(node, query.blind_spots, now);
  return std::ranges::find_first_of(found, query.oddities) != found.end();
}

}  // namespace

Nodes select_nodes(const Snapshot& snapshot, const NodeQuery& query, SteadyTime now) {
  Nodes selected;
  selected.reserve(snapshot.size());
  for (const auto& node : snapshot) {
    if (query.names && !query.names->contains(node->name)) continue;
    if (query.compaction == Compaction::free && node->totals.processors_available.value_or(0) == 0) continue;
    if (query.compaction == Compaction::used && node->totals.processors_allocated.value_or(0) == 0) continue;
    if (!query.partitions.empty() && !contains_any(node->inventory->partitions, query.partitions)) continue;
    if (!query.oddities.empty() && !is_odd_as_asked(*node, query, now)) continue;
    const auto present = [&](const std::string& trait) { return contains(node->inventory->traits, trait); };
    if (std::ranges::all_of(query.traits, present)) selected.push_back(node.get());
  }
  return selected;
}

std::vector<NodeGroup> group_nodes(const Nodes& nodes) {
  if (nodes.empty()) return {};
  std::unordered_map<const Inventory*, Variant> variants;
  std::vector<Variant*> distinct;
  std::vector<const Variant*> variant_of_node;
  variant_of_node.reserve(nodes.size());
  for (const Node* node : nodes) {
    const Inventory* inventory = node->inventory.get();
    const auto [entry, added] = variants.try_emplace(inventory);
    if (added) {
      entry->second = {inventory,
                       {node->hardware_class, inventory->memory_bytes.value_or(0),
                        inventory->processor_hz.value_or(0), inventory->virtual_memory_bytes().value_or(0)}};
      distinct.push_back(&entry->second);
    }
    variant_of_node.push_back(&entry->second);
  }

  std::vector<NodeGroup> groups;
  assign_groups(distinct, by_hardware_class, groups);
  std::vector<size_t> order;
  for (size_t i = 0; i < nodes.size(); ++i) {
    const size_t group = variant_of_node[i]->group;
    Nodes& members = groups[group].members;
    if (members.empty()) order.push_back(group);
    members.push_back(nodes[i]);
  }
  std::vector<NodeGroup> ordered;
  ordered.reserve(order.size());
  for (const size_t index : order) ordered.push_back(std::move(groups[index]));
  return ordered;
}

std::string hardware_class_key(const Inventory& inventory) {
  std::string key = fmt::format("{}\n{}\n{}\n{}\n{}\n{}", inventory.architecture, lower(inventory.os),
                                inventory.os_version, inventory.processors.value_or(0),
                                inventory.network_bits_per_second.value_or(0), join(inventory.traits, "\t"));
  for (const Resource& resource : inventory.resources) {
    key += fmt::format("\n{}\t{}\t{}\t{}", resource.kind, resource.model, resource.count,
                       resource.memory_bytes.value_or(0));
  }
  return key;
}

}  // namespace besd
