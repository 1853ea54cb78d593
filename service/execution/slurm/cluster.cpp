#include "service/execution/slurm/cluster.h"

#include <algorithm>

#include "service/model/activity/refusal.h"

namespace besd {

void Cluster::update(std::vector<SlurmNode> nodes,
                     const std::map<std::string, std::vector<ActivityId>>& activities_by_node) {
  nodes_.clear();
  std::set<std::string> names;
  for (SlurmNode& node : nodes) {
    if (const auto running = activities_by_node.find(node.name); running != activities_by_node.end())
      node.allocation.activities = running->second;
    publish(node);
    const std::string& name = *names.insert(node.name).first;
    nodes_.emplace(name, std::move(node));
  }
  cache_.keep_scheduled(names);
}

void Cluster::publish(const SlurmNode& node) {
  Allocation allocation = node.allocation;
  for (const auto& entry : reservations_) {
    if (entry.second.first == node.name) allocate(allocation, entry.second.second, node.inventory);
  }
  // A job that started between the two polls is counted twice until the next.
  allocation.processors = std::min(allocation.processors, node.inventory.processors.value_or(0));
  cache_.schedule(node.name, node.inventory, allocation, node.sample);
}

Steering Cluster::steer(const Job& job, const Requirements& needs, Policy policy) {
  const auto snapshot = cache_.snapshot();
  Nodes nodes = select_nodes(*snapshot, {});
  std::erase_if(nodes, [](const Node* node) { return node->state() == NodeState::unscheduled; });
  if (!could_ever_fit(needs, nodes)) throw Refusal(Refusal::unsupported, explain_never(needs, nodes));

  Steering steering{shape_of(needs, nodes), needs.resources};
  for (Resource& wanted : steering.resources) {
    for (const Node* node : nodes) {
      for (const Resource& known : node->inventory->resources) {
        if (known.kind == wanted.kind && same_ignoring_case(known.model, wanted.model))
          wanted.model = known.model;
      }
    }
  }
  // Where the job names no memory, Slurm applies its own default.
  if (job.spec.needs.memory_on_one_node() == 0)
    steering.shape.memory_per_node = steering.shape.memory_per_processor = 0;

  Requirements ours_to_check = needs;
  ours_to_check.partition.clear();
  std::erase_if(ours_to_check.traits, [&](const std::string& trait) {
    const bool feature = std::ranges::all_of(nodes, [&](const Node* node) {
      return !contains(node->inventory->traits, trait) || contains(nodes_.at(node->name).features, trait);
    });
    if (feature) steering.features.push_back(trait);
    return feature;
  });
  for (const Node* node : nodes) {
    if (!suits(ours_to_check, *node)) steering.excluded.push_back(node->name);
  }

  if (policy == Policy::scheduler || steering.shape.nodes != 1U) return steering;
  Nodes fitting = find_fit(needs, nodes).nodes;
  if (fitting.empty()) return steering;
  rank_nodes(fitting, policy, current_time());
  steering.node = fitting.front()->name;
  reservations_[job.activity.id] = {steering.node, needs};
  publish(nodes_.at(steering.node));
  return steering;
}

}  // namespace besd
