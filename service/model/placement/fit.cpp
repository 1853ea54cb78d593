#include "service/model/placement/fit.h"

#include <algorithm>
#include <bitset>
#include <numeric>

#include <fmt/format.h>

namespace besd {

namespace {

using ConstraintSet = std::bitset<names_of<Constraint>.size()>;

void mark(ConstraintSet& failed, Constraint constraint, bool met) {
  if (!met) failed.set(static_cast<size_t>(constraint));
}

Count divide_up(Count amount, Count parts) { return (amount + parts - 1) / parts; }

bool within(const std::optional<Range>& range, MaybeCount value) {
  if (!range) return true;
  return value && range->accepts(static_cast<double>(*value));
}

bool has_os(const Requirements& needs, const Inventory& has) {
  if (needs.os.empty()) return true;
  return !has.os.empty() && same_ignoring_case(needs.os, jsdl_os(has.os));
}

bool has_os_version(const Requirements& needs, const Inventory& has) {
  if (needs.os_version.empty()) return true;
  // With the dots, "6" matches "6.1", but "6.1" does not match "6.12".
  return (has.os_version + ".").starts_with(needs.os_version + ".");
}

bool has_architecture(const Requirements& needs, const Inventory& has) {
  if (needs.architecture.empty()) return true;
  if (has.architecture.empty()) return false;
  const std::string name = jsdl_architecture(has.architecture);
  if (needs.architecture == "x86") return name.starts_with("x86");
  return name == needs.architecture;
}

bool is_in_partition(const Requirements& needs, const Inventory& has) {
  if (needs.partition.empty() || contains(has.partitions, needs.partition)) return true;
  const bool is_list = needs.partition.find_first_of(", ") != std::string::npos;
  return is_list && contains_any(has.partitions, needs.partitions());
}

ConstraintSet wrong_kind(const Requirements& needs, const Node& node) {
  const Inventory& has = *node.inventory;
  ConstraintSet failed;
  mark(failed, Constraint::scheduled, node.state() != NodeState::unscheduled);
  if (failed.any()) return failed;
  mark(failed, Constraint::partition, is_in_partition(needs, has));
  mark(failed, Constraint::host,
       needs.hosts.empty() || std::ranges::binary_search(needs.hosts, lower(node.name)));
  // A node that has never booted may be of any kind, so the job's script checks the kind itself.
  const bool is_unknown = node.allocation && node.allocation->never_booted && has.architecture.empty();
  mark(failed, Constraint::os, is_unknown || (has_os(needs, has) && has_os_version(needs, has)));
  mark(failed, Constraint::architecture, is_unknown || has_architecture(needs, has));
  mark(failed, Constraint::speed, within(needs.processor_hz, has.processor_hz));
  mark(failed, Constraint::network, within(needs.network_bits_per_second, has.network_bits_per_second));
  for (const auto& trait : needs.traits) mark(failed, Constraint::trait, contains(has.traits, trait));
  const Count share_of_total = divide_up(needs.virtual_memory.value_or(0), needs.nodes.value_or(1));
  const Count virtual_memory = std::max(needs.virtual_memory_per_node.value_or(0), share_of_total);
  mark(failed, Constraint::virtual_memory,
       has.memory_bytes.value_or(0) + has.swap_bytes.value_or(0) >= virtual_memory);
  return failed;
}

// What a node has to give: all that the node has, or what is left.
struct Room {
  Count processors = 0;
  Count memory = 0;
  const std::vector<Count>* allocated_resources = nullptr;
};

Room whole_of(const Node& node) {
  static const std::vector<Count> none;
  return {node.totals.processors_configured.value_or(0), node.totals.memory_configured.value_or(0), &none};
}

Room left_on(const Node& node, Count reserved) {
  const Count configured = node.totals.processors_configured.value_or(0);
  const Count taken = std::min(configured, node.allocation->processors + reserved);
  return {configured - taken, node.totals.memory_unallocated.value_or(0), &node.allocation->resources};
}

ConstraintSet too_small(const Requirements& needs, const Shape& shape, const Node& node, const Room& room) {
  ConstraintSet failed;
  mark(failed, Constraint::processors, room.processors >= shape.least_processors_per_node);
  const Count least_memory =
      std::max(shape.memory_per_node, shape.memory_per_processor * shape.least_processors_per_node);
  mark(failed, Constraint::memory, room.memory >= least_memory);
  mark(failed, Constraint::resource,
       needs.resources.empty() ||
           take_resources(needs.resources, node.inventory->resources, *room.allocated_resources));
  return failed;
}

Count usable_processors(const Shape& shape, const Room& room) {
  if (shape.memory_per_processor == 0) return room.processors;
  return std::min(room.processors, room.memory / shape.memory_per_processor);
}

// Whether nodes with these numbers of usable processors can hold the job between them.
bool enough(const Shape& shape, MaybeCount most_nodes, std::vector<Count> offers) {
  if (shape.nodes && offers.size() < *shape.nodes) return false;
  const Count taken = shape.nodes.value_or(most_nodes.value_or(offers.size()));
  if (taken < offers.size()) {
    // Only the largest offers count, one for each node that the job takes.
    std::ranges::nth_element(offers, offers.begin() + static_cast<std::ptrdiff_t>(taken), std::greater());
    offers.resize(taken);
  }
  return std::reduce(offers.begin(), offers.end()) >= shape.processors;
}

When earliest_start(const Shape& shape, MaybeCount most_nodes, const std::vector<Count>& offers_now,
                    const std::vector<Count>& offers_ever) {
  if (enough(shape, most_nodes, offers_now)) return When::now;
  if (enough(shape, most_nodes, offers_ever)) return When::later;
  return When::never;
}

// How many nodes fail each constraint: whether the failure is for good, and for want of which resource.
using FailureCounts = std::map<std::tuple<Constraint, bool, std::string>, Count>;

std::string resource_name(const Resource& resource) {
  return resource.model.empty() ? resource.kind : resource.kind + ":" + resource.model;
}

// The first resource that the node cannot give, once the earlier resources are taken.
std::string short_resource(const Requirements& needs, const Node& node, const Room& room) {
  std::vector<Resource> so_far;
  for (const Resource& need : needs.resources) {
    so_far.push_back(need);
    if (!take_resources(so_far, node.inventory->resources, *room.allocated_resources)) break;
  }
  return resource_name(so_far.back());
}

void count_failures(FailureCounts& counts, const ConstraintSet& failed, bool lasting,
                    const Requirements& needs, const Node& node) {
  for (size_t i = 0; i < failed.size(); ++i) {
    if (!failed[i]) continue;
    const auto constraint = static_cast<Constraint>(i);
    std::string resource;
    if (constraint == Constraint::resource)
      resource = short_resource(needs, node, lasting ? whole_of(node) : left_on(node, 0));
    ++counts[{constraint, lasting, std::move(resource)}];
  }
}

// What the node would fail even if it were empty and up.
ConstraintSet lasting_failures(const Requirements& needs, const Shape& shape, const Node& node,
                               const Conditions& conditions) {
  ConstraintSet failed = wrong_kind(needs, node);
  if (node.state() == NodeState::unscheduled) return failed;
  failed |= too_small(needs, shape, node, whole_of(node));
  if (!is_in_partition(needs, *node.inventory)) return failed;
  for (const Constraint constraint : conditions.lasting) mark(failed, constraint, false);
  return failed;
}

// What waiting can cure. A node that starts no jobs at all fails for that reason alone.
ConstraintSet transient_failures(const Requirements& needs, const Shape& shape, const Node& node,
                                 const Conditions& conditions) {
  ConstraintSet failed;
  mark(failed, Constraint::state, node.state() == NodeState::up);
  if (failed.any()) return failed;
  for (const Constraint constraint : conditions.passing) mark(failed, constraint, false);
  mark(failed, Constraint::partition_state, !node.allocation->closed);
  if (failed.any()) return failed;

  failed = too_small(needs, shape, node, left_on(node, 0));
  mark(failed, Constraint::exclusive, !needs.exclusive || node.allocation->processors == 0);
  mark(failed, Constraint::memory, !conditions.takes_all_memory || node.allocation->memory_bytes == 0);
  const Count reserved = node.allocation->processors_reserved(conditions.ends_by);
  if (reserved == 0 || failed.any()) return failed;
  const bool fits_beside = left_on(node, reserved).processors >= shape.least_processors_per_node;
  mark(failed, Constraint::reservation, fits_beside && !needs.exclusive);
  return failed;
}

bool any_node_holds(const Requirements& needs, const Shape& shape, const Nodes& nodes) {
  return std::ranges::any_of(nodes, [&](const Node* node) {
    return too_small(needs, shape, *node, whole_of(*node)).none() && suits(needs, *node);
  });
}

Shape shape_on(Count nodes, const Requirements& needs) {
  const Count total = needs.total_processors();
  const Count least_processors = nodes == 1 ? total : needs.processors_per_task;
  const Count share_of_memory = divide_up(needs.memory.value_or(0), nodes);
  return {.nodes = nodes,
          .processors = total,
          .least_processors_per_node = needs.processors_per_node.value_or(least_processors),
          .memory_per_node = std::max(needs.memory_per_node.value_or(0), share_of_memory)};
}

std::string wording(const FailedConstraint& failure) {
  // In the order of Constraint.
  constexpr auto wordings =
      std::to_array<std::string_view>({"not scheduled here",
                                       "outside the partition",
                                       "not among the candidate hosts",
                                       "with another or unknown operating system",
                                       "with another or unknown architecture",
                                       "with another or unknown processor speed",
                                       "with another or unknown network speed",
                                       "without a trait",
                                       "not up",
                                       "not empty",
                                       "with too few processors",
                                       "with too little memory",
                                       "with too little virtual memory",
                                       "without enough of a resource",
                                       "that would suit but cannot hold the job between them",
                                       "reserved before the job would end",
                                       "in a partition that is not up",
                                       "in a partition that is closed to you",
                                       "in a partition with a shorter time limit",
                                       "in a partition that allows no job of this size",
                                       "that could hold it once the scheduler lets it start",
                                       "with room that earlier jobs are about to take"});
  static_assert(wordings.size() == names_of<Constraint>.size());
  if (!failure.resource.empty() && failure.lasting) return "without enough " + printable(failure.resource);
  if (!failure.resource.empty()) return fmt::format("with too few {} available", printable(failure.resource));
  if (!failure.lasting) {
    if (failure.constraint == Constraint::processors) return "with too few processors available";
    if (failure.constraint == Constraint::memory) return "with too little memory unallocated";
    if (failure.constraint == Constraint::resource) return "with too few of a resource available";
  }
  return std::string(wordings.at(static_cast<size_t>(failure.constraint)));
}

}  // namespace

bool suits(const Requirements& needs, const Node& node) { return wrong_kind(needs, node).none(); }

Shape shape_of(const Requirements& needs, const Nodes& nodes) {
  const Count total = needs.total_processors();
  if (needs.nodes) return shape_on(*needs.nodes, needs);
  if (needs.processors_per_node) return shape_on(divide_up(total, *needs.processors_per_node), needs);
  const Shape single = shape_on(1, needs);
  if (total <= needs.processors_per_task || any_node_holds(needs, single, nodes)) return single;
  const auto suitable = std::ranges::count_if(nodes, [&](const Node* node) { return suits(needs, *node); });
  return suitable < 2 ? single : spread_shape(needs);
}

Shape spread_shape(const Requirements& needs) {
  const Count total = needs.total_processors();
  return {.nodes = std::nullopt,
          .processors = total,
          .least_processors_per_node = needs.processors_per_task,
          .memory_per_node = needs.memory_per_node.value_or(0),
          .memory_per_processor = divide_up(needs.memory.value_or(0), total)};
}

Fit find_fit(const Requirements& needs, const Nodes& nodes, const Conditions& conditions) {
  const Shape shape = shape_of(needs, nodes);
  FailureCounts counts;
  Fit fit;
  std::vector<Count> offers_ever;
  std::vector<Count> offers_now;
  for (const Node* node : nodes) {
    const ConstraintSet lasting = lasting_failures(needs, shape, *node, conditions);
    if (lasting.any()) {
      count_failures(counts, lasting, /*lasting=*/true, needs, *node);
      continue;
    }
    offers_ever.push_back(usable_processors(shape, whole_of(*node)));

    const ConstraintSet transient = transient_failures(needs, shape, *node, conditions);
    if (transient.any()) {
      count_failures(counts, transient, /*lasting=*/false, needs, *node);
      continue;
    }
    const Count reserved = node->allocation->processors_reserved(conditions.ends_by);
    offers_now.push_back(usable_processors(shape, left_on(*node, reserved)));
    fit.nodes.push_back(node);
  }

  fit.verdict.when = earliest_start(shape, conditions.most_nodes, offers_now, offers_ever);
  // Nodes that pass one by one can still be too few together, and the verdict must say so.
  if (fit.verdict.when == When::never && !offers_ever.empty()) {
    const Constraint shortage = shape.nodes ? Constraint::node_count : Constraint::processors;
    counts[{shortage, true, ""}] += offers_ever.size();
  }
  if (fit.verdict.when == When::later && !offers_now.empty())
    counts[{Constraint::node_count, false, ""}] = offers_now.size();
  if (fit.verdict.when != When::now) fit.nodes.clear();
  for (const auto& [key, count] : counts) {
    const auto& [constraint, lasting, resource] = key;
    fit.verdict.failures.push_back({constraint, lasting, count, resource});
  }
  return fit;
}

Nodes nodes_if_empty(const Requirements& needs, const Shape& shape, const Nodes& nodes,
                     const Conditions& conditions) {
  Nodes found;
  if (!conditions.passing.empty()) return found;
  for (const Node* node : nodes) {
    const bool starts_jobs = node->state() == NodeState::up && !node->allocation->closed;
    if (starts_jobs && lasting_failures(needs, shape, *node, conditions).none()) found.push_back(node);
  }
  return found;
}

bool could_ever_fit(const Requirements& needs, const Nodes& nodes) {
  const Shape shape = shape_of(needs, nodes);
  if (shape.nodes == 1U) return any_node_holds(needs, shape, nodes);
  return find_fit(needs, nodes).verdict.when != When::never;
}

std::optional<std::vector<Count>> take_resources(const std::vector<Resource>& needed,
                                                 const std::vector<Resource>& present,
                                                 const std::vector<Count>& allocated) {
  std::vector<Count> taken(present.size());
  // Named models go first, so that a need for any model does not take a device that another need names.
  for (const bool any_model : {false, true}) {
    for (const Resource& need : needed) {
      if (need.model.empty() != any_model) continue;
      Count missing = need.count;
      for (size_t i = 0; i < present.size(); ++i) {
        if (present[i].kind != need.kind) continue;
        if (!any_model && !same_ignoring_case(present[i].model, need.model)) continue;
        const Count held_by_others = i < allocated.size() ? allocated[i] : 0;
        const Count used = taken[i] + held_by_others;
        const Count available = present[i].count - std::min(present[i].count, used);
        const Count share = std::min(missing, available);
        taken[i] += share;
        missing -= share;
      }
      if (missing > 0) return std::nullopt;
    }
  }
  return taken;
}

std::string explain(const Verdict& verdict) {
  Strings parts;
  for (const FailedConstraint& failure : verdict.failures) {
    parts.push_back(
        fmt::format("{} node{} {}", failure.nodes, failure.nodes == 1 ? "" : "s", wording(failure)));
  }
  if (parts.empty() && verdict.when != When::now) return "no node at all";
  return join(parts, "; ");
}

std::string explain(const ExpectedWait& wait) {
  const auto length = [](Count seconds) { return human_duration(from_seconds(seconds)); };
  return fmt::format("about {} ({} to {})", length(wait.likely), length(wait.low), length(wait.high));
}

std::string explain_never(const Requirements& needs, const Nodes& nodes) {
  return explain_never(needs, find_fit(needs, nodes).verdict);
}

std::string explain_never(const Requirements& needs, const Verdict& verdict) {
  Strings asks{
      fmt::format("{} processor{}", needs.total_processors(), needs.total_processors() == 1 ? "" : "s")};
  const auto mention = [&](std::string_view what, const std::string& value) {
    if (!value.empty()) asks.push_back(fmt::format("{} {}", what, in_quotes(value)));
  };
  if (needs.nodes) asks.push_back(fmt::format("{} nodes", *needs.nodes));
  if (needs.memory_on_one_node() > 0)
    asks.push_back(human_bytes(static_cast<double>(needs.memory_on_one_node())) + " of memory");
  for (const Resource& resource : needs.resources)
    mention(fmt::format("{} of the resource", resource.count), resource_name(resource));
  mention("the trait", join(needs.traits, ","));
  mention("CandidateHosts", join(needs.hosts, ","));
  mention("OperatingSystem", std::string(trim(needs.os + " " + needs.os_version)));
  mention("CPUArchitecture", needs.architecture);
  mention("the partition", needs.partition);
  return fmt::format("the job can never run here: it asks for {}, and finds {}", join(asks, ", "),
                     explain(verdict));
}

}  // namespace besd
