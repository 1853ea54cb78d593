#include "service/model/waits/timetable.h"

#include <algorithm>

namespace besd {

namespace {

// The least that the job takes of this node, out of what is free. Nothing if that is too little.
std::optional<Amounts> least_part(const Demand& demand, const Node& node, const Amounts& free) {
  const Shape& shape = demand.shape;
  Amounts part{shape.least_processors_per_node};
  part.memory = std::max(shape.memory_per_node, shape.memory_per_processor * part.processors);
  if (demand.needs.exclusive) part.processors = node.totals.processors_configured.value_or(0);
  if (demand.takes_all_memory) part.memory = node.totals.memory_configured.value_or(0);
  if (free.processors < part.processors || free.memory < part.memory) return std::nullopt;
  if (demand.needs.resources.empty()) return part;

  Amounts taken = Amounts::whole_of(node);
  taken.subtract(free);
  auto resources = take_resources(demand.needs.resources, node.inventory->resources, taken.resources);
  if (!resources) return std::nullopt;
  part.resources = std::move(*resources);
  return part;
}

}  // namespace

Amounts Amounts::whole_of(const Node& node) {
  Amounts whole{node.totals.processors_configured.value_or(0), node.totals.memory_configured.value_or(0)};
  for (const Resource& resource : node.inventory->resources) whole.resources.push_back(resource.count);
  return whole;
}

void Amounts::subtract(const Amounts& other) {
  processors -= std::min(processors, other.processors);
  memory -= std::min(memory, other.memory);
  for (size_t i = 0; i < std::min(resources.size(), other.resources.size()); ++i)
    resources[i] -= std::min(resources[i], other.resources[i]);
}

void Amounts::lower_to(const Amounts& other) {
  processors = std::min(processors, other.processors);
  memory = std::min(memory, other.memory);
  resources.resize(std::min(resources.size(), other.resources.size()));
  for (size_t i = 0; i < resources.size(); ++i) resources[i] = std::min(resources[i], other.resources[i]);
}

bool Amounts::is_nothing() const {
  return processors == 0 && memory == 0 && std::ranges::count(resources, 0) == std::ssize(resources);
}

Timetable::Steps& Timetable::steps_of(const Node& node) {
  Steps& steps = steps_[&node];
  if (steps.empty()) steps.push_back({0, Amounts::whole_of(node)});
  return steps;
}

void Timetable::book(const Node& node, const Amounts& amounts, double start, double end) {
  Steps& steps = steps_of(node);
  for (const double time : {start, end}) {
    const auto next = std::ranges::upper_bound(steps, time, {}, &Step::from);
    const Step& current = *std::prev(next);
    if (time != for_ever && current.from != time) steps.insert(next, {time, current.free});
  }
  for (Step& step : steps) {
    if (step.from >= start && step.from < end) step.free.subtract(amounts);
  }
  steps_read += steps.size();
}

void Timetable::book(const Slot& slot, double length) {
  for (const auto& [node, amounts] : slot.parts) book(*node, amounts, slot.start, slot.start + length);
}

Timetable::Opening Timetable::first_opening(const Node& node, const Demand& demand, double length,
                                            double not_before) {
  const Steps& steps = steps_of(node);
  for (auto first = std::prev(std::ranges::upper_bound(steps, not_before, {}, &Step::from));
       first != steps.end(); ++first) {
    ++steps_read;
    if (first->free.processors < demand.shape.least_processors_per_node) continue;
    const double start = std::max(first->from, not_before);
    Amounts free = first->free;
    auto part = least_part(demand, node, free);
    for (auto later = std::next(first); part && later != steps.end() && later->from < start + length;
         ++later) {
      ++steps_read;
      free.lower_to(later->free);
      part = least_part(demand, node, free);
    }
    if (!part) continue;
    const Count memory_each = demand.shape.memory_per_processor;
    const Count usable =
        memory_each == 0 ? free.processors : std::min(free.processors, free.memory / memory_each);
    return {&node, start, usable, std::move(*part)};
  }
  return {};
}

double Timetable::next_change(const Nodes& nodes, double after) {
  double earliest = for_ever;
  for (const Node* node : nodes) {
    const Steps& steps = steps_of(*node);
    const auto next = std::ranges::upper_bound(steps, after, {}, &Step::from);
    if (next != steps.end()) earliest = std::min(earliest, next->from);
  }
  return earliest;
}

// All of the openings start at the same time.
std::optional<Slot> Timetable::slot_among(std::vector<Opening> openings, const Demand& demand) {
  const Shape& shape = demand.shape;
  if (openings.size() < shape.nodes.value_or(1)) return std::nullopt;
  // A job for one node takes the tightest place, and any other job the widest places.
  if (shape.nodes == 1U) {
    std::swap(openings.front(), *std::ranges::min_element(openings, {}, &Opening::processors));
  } else {
    std::ranges::stable_sort(openings, std::greater(), &Opening::processors);
  }
  const Count most_nodes = shape.nodes.value_or(demand.most_nodes.value_or(openings.size()));
  openings.resize(std::min<Count>(openings.size(), most_nodes));

  Slot slot{openings.front().start};
  Count missing = shape.processors;
  for (Opening& opening : openings) {
    if (missing == 0 && !shape.nodes) break;
    const Count kept_for_others =
        shape.nodes ? (*shape.nodes - slot.parts.size() - 1) * shape.least_processors_per_node : 0;
    const Count wanted = missing - std::min(missing, kept_for_others);
    Amounts& part = opening.part;
    part.processors = std::max(part.processors, std::min(wanted, opening.processors));
    part.memory = std::max(part.memory, shape.memory_per_processor * std::min(part.processors, wanted));
    missing -= std::min(missing, part.processors);
    slot.parts.emplace_back(opening.node, std::move(part));
  }
  if (missing > 0) return std::nullopt;
  return slot;
}

Slot Timetable::find_slot(const Demand& demand, double length, double not_before) {
  const Count least_nodes = demand.shape.nodes.value_or(1);
  if (least_nodes == 0 || demand.nodes.size() < least_nodes) return {};
  std::vector<Opening> openings;
  openings.reserve(demand.nodes.size());
  for (const Node* node : demand.nodes) openings.push_back(first_opening(*node, demand, length, not_before));

  for (double start = not_before; start != for_ever && steps_read <= most_steps;) {
    std::vector<double> starts;
    std::vector<Opening> open_now;
    for (Opening& opening : openings) {
      if (opening.start <= start && start != not_before)
        opening = first_opening(*opening.node, demand, length, start);
      starts.push_back(opening.start);
      if (opening.start == start) open_now.push_back(opening);
    }
    steps_read += openings.size();
    const bool has_enough_nodes = open_now.size() >= least_nodes;
    if (auto slot = slot_among(std::move(open_now), demand)) return std::move(*slot);
    const auto last_needed = starts.begin() + static_cast<std::ptrdiff_t>(least_nodes) - 1;
    std::ranges::nth_element(starts, last_needed);
    start = has_enough_nodes ? next_change(demand.nodes, start) : *last_needed;
  }
  return {};
}

}  // namespace besd
