#include "service/model/placement/rank.h"

#include <algorithm>

namespace besd {

namespace {

using Score = std::array<double, 4>;  // Lower is better; later elements break ties.

double number(MaybeCount value) { return static_cast<double>(value.value_or(0)); }

// Devices come first, since a job that needs no device must not block a node that has devices.
Score best_fit_score(const Node& node) {
  double devices = 0;
  for (const Resource& resource : node.inventory->resources) devices += number(resource.count);
  return {devices, number(node.totals.memory_configured), number(node.totals.processors_configured),
          number(node.totals.processors_available)};
}

Score largest_first_score(const Node& node, bool speeds_known) {
  const Inventory& has = *node.inventory;
  const double speed = speeds_known ? number(has.processor_hz) : 1;
  return {-number(has.processors) * speed, -number(has.memory_bytes), -number(has.network_bits_per_second)};
}

Score least_loaded_score(const Node& node, SteadyTime now) {
  const Totals& totals = node.totals;
  const double allocated = number(totals.processors_allocated);
  double measured = 0;
  if (node.measured(now)) measured = totals.processors_busy.value_or(totals.load_average.value_or(0));
  const double processors = std::max(1.0, number(totals.processors_configured));
  const double processor_share = std::max(allocated, measured) / processors;
  const double memory_share =
      number(totals.memory_allocated) / std::max(1.0, number(totals.memory_configured));
  // A node that has gone silent may be doing anything, so it comes last.
  const double silent = node.stale(now) ? 1 : 0;
  return {silent, std::max(processor_share, memory_share), allocated / processors, -processors};
}

}  // namespace

void rank_nodes(Nodes& nodes, Policy policy, SteadyTime now) {
  if (policy == Policy::scheduler) return;
  // An unknown speed is not zero, so speeds count only if all speeds are known.
  const bool speeds_known =
      std::ranges::all_of(nodes, [](const Node* node) { return node->inventory->processor_hz.has_value(); });
  const auto score_of = [&](const Node& node) {
    if (policy == Policy::best_fit) return best_fit_score(node);
    if (policy == Policy::largest_first) return largest_first_score(node, speeds_known);
    return least_loaded_score(node, now);
  };
  // The position breaks ties, which keeps tied nodes in the order given.
  std::vector<std::pair<Score, size_t>> order;
  order.reserve(nodes.size());
  for (size_t i = 0; i < nodes.size(); ++i) order.emplace_back(score_of(*nodes[i]), i);
  std::ranges::sort(order);
  const Nodes given = nodes;
  for (size_t i = 0; i < order.size(); ++i) nodes[i] = given[order[i].second];
}

void allocate(Allocation& allocation, const Requirements& needs, const Inventory& inventory) {
  allocation.processors += needs.exclusive ? inventory.processors.value_or(0) : needs.total_processors();
  allocation.memory_bytes += needs.memory_on_one_node();
  const auto taken = take_resources(needs.resources, inventory.resources, allocation.resources);
  allocation.resources.resize(inventory.resources.size());
  if (!taken) return;
  for (size_t i = 0; i < taken->size(); ++i) allocation.resources[i] += (*taken)[i];
}

}  // namespace besd
