#include "service/execution/batch/cluster.h"

#include <algorithm>

#include "dynattrs/model/hostlist.h"
#include "service/model/activity/refusal.h"

namespace besd {

namespace {

void respell_models(std::vector<Resource>& resources, const Nodes& nodes) {
  for (Resource& wanted : resources) {
    for (const Node* node : nodes) {
      for (const Resource& known : node->inventory->resources) {
        if (known.kind == wanted.kind && same_ignoring_case(known.model, wanted.model))
          wanted.model = known.model;
      }
    }
  }
}

}  // namespace

void Cluster::update(std::vector<ListedNode> nodes,
                     const std::map<std::string, std::vector<ActivityId>>& activities_by_node) {
  nodes_.clear();
  updated_at_ = steady_now();
  std::set<std::string> names;
  for (ListedNode& node : nodes) {
    if (const auto running = activities_by_node.find(node.name); running != activities_by_node.end())
      node.allocation.activities = running->second;
    publish(node);
    const std::string& name = *names.insert(node.name).first;
    nodes_.emplace(name, std::move(node));
  }
  cache_.keep_scheduled(names);
}

void Cluster::add_activity(ActivityId id, const std::string& hostlist) {
  for (const auto& name : expand_hostlist(hostlist)) {
    const auto found = nodes_.find(name);
    if (found == nodes_.end()) continue;
    found->second.allocation.activities.push_back(id);
    publish(found->second);
  }
}

Placement Cluster::place(const Job& job, const Requirements& needs, Policy policy, SteadyTime now) {
  const auto snapshot = cache_.snapshot();
  Nodes nodes = select_nodes(*snapshot, {});
  std::erase_if(nodes, [](const Node* node) { return node->state() == NodeState::unscheduled; });
  if (!could_ever_fit(needs, nodes)) throw Refusal(Refusal::unsupported, explain_never(needs, nodes));

  Placement placement{shape_of(needs, nodes), needs.resources};
  respell_models(placement.resources, nodes);
  // Where the job names no memory, the scheduler applies its own default.
  if (job.spec.needs.memory_on_one_node() == 0) {
    placement.shape.memory_per_node = 0;
    placement.shape.memory_per_processor = 0;
  }

  // The scheduler checks the partition and its own features. For the rest, we exclude nodes.
  Requirements ours_to_check = needs;
  ours_to_check.partition.clear();
  ours_to_check.traits.clear();
  for (const auto& trait : needs.traits) {
    Strings& traits = is_feature(trait, nodes) ? placement.features : ours_to_check.traits;
    traits.push_back(trait);
  }
  for (const Node* node : nodes) {
    if (!suits(ours_to_check, *node)) placement.excluded.push_back(node->name);
  }

  if (policy == Policy::scheduler || placement.shape.nodes != 1U) return placement;
  Nodes fitting = find_fit(needs, nodes).nodes;
  if (fitting.empty()) return placement;
  rank_nodes(fitting, policy, now);
  placement.node = fitting.front()->name;
  reservations_[job.activity.id] = {placement.node, needs};
  publish(nodes_.at(placement.node));
  return placement;
}

// Whether the scheduler knows of the trait on every node that has it.
bool Cluster::is_feature(const std::string& trait, const Nodes& nodes) const {
  return std::ranges::all_of(nodes, [&](const Node* node) {
    return !contains(node->inventory->traits, trait) || contains(nodes_.at(node->name).features, trait);
  });
}

void Cluster::publish(const ListedNode& node) {
  Allocation allocation = node.allocation;
  for (const auto& [id, reservation] : reservations_) {
    if (reservation.node == node.name) allocate(allocation, reservation.needs, node.inventory);
  }
  // A job that started between the listing of jobs and that of nodes is counted twice until the next.
  allocation.processors = std::min(allocation.processors, node.inventory.processors.value_or(0));
  cache_.schedule(node.name, node.inventory, allocation, node.sample, updated_at_);
}

}  // namespace besd
