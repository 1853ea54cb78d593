#include "service/execution/batch/cluster.h"

#include <algorithm>

#include "dynattrs/model/hostlist.h"
#include "service/model/activity/refusal.h"

namespace besd {

namespace {

// Spells each model as the nodes do, and assumes the default partition if that partition can hold the job.
Requirements as_the_scheduler_reads(const Requirements& needs, const Nodes& nodes, const SiteRules& rules) {
  const auto partitions = rules.partitions_for(needs);
  if (needs.partition.empty() && !partitions.empty()) {
    Requirements in_default = needs;
    in_default.partition = partitions.front()->name;
    in_default = with_models_respelt(std::move(in_default), nodes);
    if (could_ever_fit(in_default, nodes)) return in_default;
  }
  return with_models_respelt(needs, nodes);
}

// With a list of partitions, we cannot tell which partition's defaults will apply.
Requirements with_site_defaults(const Requirements& needs, const SiteRules& rules) {
  const auto partitions = rules.partitions_for(needs);
  const bool is_settled = !needs.partition.empty() && partitions.size() == 1;
  return with_defaults(needs, is_settled ? partitions.front() : nullptr, rules);
}

Shape shape_at_site(const Requirements& needs, const Nodes& nodes, const SiteRules& rules) {
  const bool some_are_hidden = rules.hides_all_nodes || !rules.hidden_nodes.empty();
  const bool is_free_to_spread = !needs.nodes && !needs.processors_per_node;
  const bool has_several_tasks = needs.total_processors() > needs.processors_per_task;
  // We cannot tell whether a hidden node would hold the job, so the scheduler is left to say.
  if (some_are_hidden && is_free_to_spread && has_several_tasks && !could_ever_fit(needs, nodes))
    return spread_shape(needs);
  return shape_of(needs, nodes);
}

// Whether the job asks for something that only the exclusion of nodes can provide.
bool needs_exclusions(const Requirements& needs) {
  return !needs.hosts.empty() || needs.processor_hz || needs.network_bits_per_second ||
         needs.virtual_memory || needs.virtual_memory_per_node;
}

void exclude_unsuitable(Placement& placement, const Requirements& needs, Nodes nodes,
                        const SiteRules& rules) {
  for (const auto& stand_in : rules.hidden_nodes) nodes.push_back(stand_in.get());
  placement.may_be_any_kind = nodes.empty();
  for (const Node* node : nodes) {
    if (!suits(needs, *node)) {
      placement.excluded.push_back(node->name);
    } else if (node->allocation->never_booted) {
      placement.may_be_any_kind = true;
    }
  }
  const bool none_is_left = placement.excluded.size() == nodes.size();
  if (rules.hides_all_nodes && none_is_left && needs_exclusions(needs)) {
    refuse(Refusal::unsupported,
           "the scheduler does not let the service see its nodes, so it cannot find those that the job asks "
           "for");
  }
}

}  // namespace

void require_own_cluster(const JobSpec& spec, const SchedulerConfig& config) {
  if (spec.clusters.empty() || contains(spec.clusters, lower(config.cluster_name))) return;
  const std::string why = fmt::format(
      "--clusters: this service submits only to the cluster {}; reach {} through its own service, with "
      "--profile",
      config.cluster_name, in_quotes(join(spec.clusters, ",")));
  throw Refusal(Refusal::unsupported, why, {why});
}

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

bool Cluster::has_failed_prolog(const std::string& hostlist) const {
  return std::ranges::any_of(expand_hostlist(hostlist), [this](const std::string& name) {
    const auto found = nodes_.find(name);
    return found != nodes_.end() && found->second.has_failed_prolog;
  });
}

void Cluster::add_activity(ActivityId id, const std::string& hostlist) {
  for (const auto& name : expand_hostlist(hostlist)) {
    const auto found = nodes_.find(name);
    if (found == nodes_.end()) continue;
    found->second.allocation.activities.push_back(id);
    publish(found->second);
  }
}

Placement Cluster::place(const Job& job, const SiteRules& rules, Policy policy, const Clock& clock) {
  const auto snapshot = cache_.snapshot();
  Nodes nodes = select_nodes(*snapshot, {});
  std::erase_if(nodes, [](const Node* node) {
    return node->state().value_or(NodeState::unscheduled) == NodeState::unscheduled;
  });
  if (const auto refusal = certain_refusal(job.spec, nodes, rules))
    throw Refusal(Refusal::unsupported, *refusal);

  const Requirements needs = as_the_scheduler_reads(job.spec.needs, nodes, rules);
  Placement placement{shape_at_site(with_site_defaults(needs, rules), nodes, rules), needs.resources};
  // Where the job names no memory, the scheduler applies its own default.
  if (needs.memory_on_one_node() == 0) {
    placement.shape.memory_per_node = 0;
    placement.shape.memory_per_processor = 0;
  }

  // The scheduler checks the partition and the features that the scheduler knows. For the rest, we exclude
  // nodes.
  Requirements ours_to_check = beyond_the_scheduler(needs);
  for (const auto& trait : needs.traits) {
    Strings& traits = is_feature(trait, nodes) ? placement.features : ours_to_check.traits;
    traits.push_back(trait);
  }
  exclude_unsuitable(placement, ours_to_check, nodes, rules);

  if (policy == Policy::scheduler || placement.shape.nodes != 1U) return placement;
  placement.node = steer(job, needs, nodes, rules, policy, clock);
  return placement;
}

// The best node where the job fits now. Empty if no node fits.
std::string Cluster::steer(const Job& job, const Requirements& needs, const Nodes& nodes,
                           const SiteRules& rules, Policy policy, const Clock& clock) {
  // Looking up the account's groups could block. If the scheduler refuses the node, the job goes unsteered.
  const FitQuestion question{needs, job.spec.wall_seconds, {}, clock.wall()};
  Nodes fitting = fit_at_site(question, nodes, rules).nodes;
  if (fitting.empty()) return "";
  rank_nodes(fitting, policy, clock.steady());
  const std::string& name = fitting.front()->name;
  steered_[job.activity.id] = {name, with_site_defaults(needs, rules)};
  publish(nodes_.at(name));
  return name;
}

// Whether the scheduler knows of the trait on every node that has the trait.
bool Cluster::is_feature(const std::string& trait, const Nodes& nodes) const {
  return std::ranges::all_of(nodes, [&](const Node* node) {
    return !contains(node->inventory->traits, trait) || contains(nodes_.at(node->name).features, trait);
  });
}

void Cluster::publish(const ListedNode& node) {
  Allocation allocation = node.allocation;
  for (const auto& [id, steered] : steered_) {
    if (steered.node == node.name) allocate(allocation, steered.needs, node.inventory);
  }
  // A job that started between the listing of jobs and the listing of nodes is counted twice until the next
  // poll.
  allocation.processors = std::min(allocation.processors, node.inventory.processors.value_or(0));
  cache_.schedule(node.name, node.inventory, allocation, node.sample, updated_at_.value());
}

}  // namespace besd
