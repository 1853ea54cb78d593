#include "service/model/placement/fit.h"

#include <algorithm>
#include <bitset>
#include <numeric>

#include <fmt/core.h>

namespace besd {

namespace {

using ConstraintSet = std::bitset<names_of<Constraint>.size()>;

void mark(ConstraintSet& failed, Constraint constraint, bool met) {
  if (!met) failed.set(static_cast<size_t>(constraint));
}

Count divide_up(Count amount, Count parts) { return (amount + parts - 1) / parts; }

bool within(const std::optional<Range>& range, MaybeCount value) {
  return !range || (value && range->accepts(static_cast<double>(*value)));
}

ConstraintSet wrong_kind(const Requirements& needs, const Node& node) {
  const Inventory& has = *node.inventory;
  ConstraintSet failed;
  mark(failed, Constraint::scheduled, node.state() != NodeState::unscheduled);
  if (failed.any()) return failed;
  mark(failed, Constraint::partition, needs.partition.empty() || contains(has.partitions, needs.partition));
  mark(failed, Constraint::host,
       needs.hosts.empty() || std::ranges::binary_search(needs.hosts, lower(node.name)));
  mark(failed, Constraint::os,
       needs.os.empty() || (!has.os.empty() && same_ignoring_case(needs.os, jsdl_os(has.os))));
  mark(failed, Constraint::os,
       needs.os_version.empty() || (has.os_version + ".").starts_with(needs.os_version + "."));
  if (!needs.architecture.empty()) {
    const std::string name = has.architecture.empty() ? "" : jsdl_architecture(has.architecture);
    mark(failed, Constraint::architecture,
         name == needs.architecture || (needs.architecture == "x86" && name.starts_with("x86")));
  }
  mark(failed, Constraint::speed, within(needs.processor_hz, has.processor_hz));
  mark(failed, Constraint::network, within(needs.network_bits_per_second, has.network_bits_per_second));
  for (const auto& trait : needs.traits) mark(failed, Constraint::trait, contains(has.traits, trait));
  const Count virtual_memory = std::max(needs.virtual_memory_per_node.value_or(0),
                                        divide_up(needs.virtual_memory.value_or(0), needs.nodes.value_or(1)));
  mark(failed, Constraint::virtual_memory,
       has.memory_bytes.value_or(0) + has.swap_bytes.value_or(0) >= virtual_memory);
  return failed;
}

// What a node has to give: all of it, or what is left of it.
struct Room {
  Count processors = 0;
  Count memory = 0;
  const std::vector<Count>* allocated_resources = nullptr;
};

Room whole_of(const Node& node) {
  static const std::vector<Count> none;
  return {node.totals.processors_configured.value_or(0), node.totals.memory_configured.value_or(0), &none};
}

ConstraintSet too_small(const Requirements& needs, const Shape& shape, const Node& node, const Room& room) {
  ConstraintSet failed;
  mark(failed, Constraint::processors, room.processors >= shape.least_processors_per_node);
  mark(failed, Constraint::memory,
       room.memory >=
           std::max(shape.memory_per_node, shape.memory_per_processor * shape.least_processors_per_node));
  mark(failed, Constraint::resource,
       needs.resources.empty() ||
           take_resources(needs.resources, node.inventory->resources, *room.allocated_resources));
  return failed;
}

Count usable_processors(const Shape& shape, const Room& room) {
  return shape.memory_per_processor > 0 ? std::min(room.processors, room.memory / shape.memory_per_processor)
                                        : room.processors;
}

// Whether nodes with these numbers of usable processors can hold the job between them.
bool enough(const Shape& shape, std::vector<Count> offers) {
  if (shape.nodes) {
    if (offers.size() < *shape.nodes) return false;
    std::ranges::nth_element(offers, offers.begin() + static_cast<std::ptrdiff_t>(*shape.nodes - 1),
                             std::greater());
    offers.resize(*shape.nodes);
  }
  return std::reduce(offers.begin(), offers.end()) >= shape.processors;
}

bool any_node_holds(const Requirements& needs, const Shape& shape, const Nodes& nodes) {
  return std::ranges::any_of(nodes, [&](const Node* node) {
    return too_small(needs, shape, *node, whole_of(*node)).none() && suits(needs, *node);
  });
}

Shape shape_on(Count nodes, const Requirements& needs) {
  const Count total = needs.total_processors();
  return {nodes, total, needs.processors_per_node.value_or(nodes == 1 ? total : needs.processors_per_task),
          std::max(needs.memory_per_node.value_or(0), divide_up(needs.memory.value_or(0), nodes))};
}

std::string_view wording(const FailedConstraint& failure) {
  constexpr auto lasting = std::to_array<std::string_view>(
      {"not scheduled here", "outside the partition", "not among the candidate hosts",
       "with another or unknown operating system", "with another or unknown architecture",
       "with another or unknown processor speed", "with another or unknown network speed", "without a trait",
       "not up", "not empty", "with too few processors", "with too little memory",
       "with too little virtual memory", "without enough of a resource",
       "that would suit but cannot hold the job between them"});
  if (!failure.lasting && failure.constraint == Constraint::processors)
    return "with too few processors available";
  if (!failure.lasting && failure.constraint == Constraint::memory)
    return "with too little memory unallocated";
  if (!failure.lasting && failure.constraint == Constraint::resource)
    return "with too few of a resource available";
  return lasting.at(static_cast<size_t>(failure.constraint));
}

}  // namespace

bool suits(const Requirements& needs, const Node& node) { return wrong_kind(needs, node).none(); }

Shape shape_of(const Requirements& needs, const Nodes& nodes) {
  const Count total = needs.total_processors();
  if (needs.nodes) return shape_on(*needs.nodes, needs);
  if (needs.processors_per_node) return shape_on(divide_up(total, *needs.processors_per_node), needs);
  const Shape single = shape_on(1, needs);
  if (total <= needs.processors_per_task || any_node_holds(needs, single, nodes)) return single;
  if (std::ranges::count_if(nodes, [&](const Node* node) { return suits(needs, *node); }) < 2) return single;
  return {std::nullopt, total, needs.processors_per_task, needs.memory_per_node.value_or(0),
          divide_up(needs.memory.value_or(0), total)};
}

Fit find_fit(const Requirements& needs, const Nodes& nodes) {
  const Shape shape = shape_of(needs, nodes);
  std::map<std::pair<Constraint, bool>, Count> counts;
  const auto passes = [&](const ConstraintSet& failed, bool lasting) {
    for (size_t i = 0; failed.any() && i < failed.size(); ++i) {
      if (failed[i]) ++counts[{static_cast<Constraint>(i), lasting}];
    }
    return failed.none();
  };
  Fit fit;
  std::vector<Count> offers_ever;
  std::vector<Count> offers_now;
  for (const Node* node : nodes) {
    ConstraintSet lasting = wrong_kind(needs, *node);
    if (node->state() != NodeState::unscheduled) lasting |= too_small(needs, shape, *node, whole_of(*node));
    if (!passes(lasting, true)) continue;
    offers_ever.push_back(usable_processors(shape, whole_of(*node)));

    ConstraintSet passing;
    mark(passing, Constraint::state, node->state() == NodeState::up);
    if (!passes(passing, false)) continue;
    const Room left{node->totals.processors_available.value_or(0),
                    node->totals.memory_unallocated.value_or(0), &node->allocation->resources};
    passing = too_small(needs, shape, *node, left);
    mark(passing, Constraint::exclusive, !needs.exclusive || node->allocation->processors == 0);
    if (!passes(passing, false)) continue;
    offers_now.push_back(usable_processors(shape, left));
    fit.nodes.push_back(node);
  }

  fit.verdict.when = enough(shape, offers_now)    ? When::now
                     : enough(shape, offers_ever) ? When::later
                                                  : When::never;
  if (fit.verdict.when == When::never && !offers_ever.empty())
    counts[{shape.nodes ? Constraint::node_count : Constraint::processors, true}] += offers_ever.size();
  if (fit.verdict.when == When::later && !offers_now.empty())
    counts[{Constraint::node_count, false}] = offers_now.size();
  if (fit.verdict.when != When::now) fit.nodes.clear();
  for (const auto& [key, count] : counts) fit.verdict.failures.push_back({key.first, key.second, count});
  return fit;
}

bool could_ever_fit(const Requirements& needs, const Nodes& nodes) {
  const Shape shape = shape_of(needs, nodes);
  return shape.nodes == 1U ? any_node_holds(needs, shape, nodes)
                           : find_fit(needs, nodes).verdict.when != When::never;
}

std::optional<std::vector<Count>> take_resources(const std::vector<Resource>& needed,
                                                 const std::vector<Resource>& present,
                                                 const std::vector<Count>& allocated) {
  std::vector<Count> taken(present.size());
  for (const bool any_model : {false, true}) {
    for (const Resource& need : needed) {
      if (need.model.empty() != any_model) continue;
      Count missing = need.count;
      for (size_t i = 0; i < present.size(); ++i) {
        if (present[i].kind != need.kind || (!any_model && !same_ignoring_case(present[i].model, need.model)))
          continue;
        const Count used = taken[i] + (i < allocated.size() ? allocated[i] : 0);
        const Count share = std::min(missing, present[i].count - std::min(present[i].count, used));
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
  return parts.empty() && verdict.when != When::now ? "no node at all" : join(parts, "; ");
}

std::string explain_never(const Requirements& needs, const Nodes& nodes) {
  Strings asks{
      fmt::format("{} processor{}", needs.total_processors(), needs.total_processors() == 1 ? "" : "s")};
  const auto mention = [&](std::string_view what, const std::string& value) {
    if (!value.empty()) asks.push_back(fmt::format("{} {}", what, in_quotes(value)));
  };
  if (needs.nodes) asks.push_back(fmt::format("{} nodes", *needs.nodes));
  if (needs.memory_on_one_node() > 0)
    asks.push_back(human_bytes(static_cast<double>(needs.memory_on_one_node())) + " of memory");
  for (const Resource& resource : needs.resources)
    mention(fmt::format("{} of the resource", resource.count),
            resource.kind + (resource.model.empty() ? "" : ":" + resource.model));
  mention("the trait", join(needs.traits, ","));
  mention("CandidateHosts", join(needs.hosts, ","));
  mention("OperatingSystem", std::string(trim(needs.os + " " + needs.os_version)));
  mention("CPUArchitecture", needs.architecture);
  mention("the partition", needs.partition);
  return fmt::format("the job can never run here: it asks for {}, and finds {}", join(asks, ", "),
                     explain(find_fit(needs, nodes).verdict));
}

}  // namespace besd
