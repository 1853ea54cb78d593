// These functions select nodes from a snapshot and group the nodes that are alike. The results point into the
// snapshot, so the snapshot must outlive the results.
#pragma once

#include <set>

#include "dynattrs/model/oddities.h"
#include "dynattrs/model/totals_sum.h"

namespace besd {

using Snapshot = std::vector<std::shared_ptr<const Node>>;  // In name order.
using Nodes = std::vector<const Node*>;

enum class Compaction { all, free, used };
template <>
inline constexpr auto names_of<Compaction> = std::to_array<std::string_view>({"all", "free", "used"});

struct NodeQuery {
  std::optional<std::set<std::string>> names;
  Strings traits;
  Strings partitions;  // A node in any of these partitions matches.
  std::optional<Compaction> compaction;
  bool status = false;
  bool per_processor = false;
  Oddities oddities;  // A node with any of these matches.
  BlindSpots blind_spots;
};

struct NodeGroup {
  Inventory description;  // Of one node, with the group's smallest memory and speed.
  Nodes members;
};

Nodes select_nodes(const Snapshot& snapshot, const NodeQuery& query, SteadyTime now = steady_now());
// Memory and speed up to 1% above a group's smallest count as equal. Groups come in the order
// of their first members, and members keep their order.
std::vector<NodeGroup> group_nodes(const Nodes& nodes);
// Equal for inventories that differ at most in memory and speed.
std::string hardware_class_key(const Inventory& inventory);

}  // namespace besd
