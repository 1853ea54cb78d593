#include "service/formats/stencils/node_stencils.h"

#include <algorithm>

namespace besd {

namespace {

// A cluster has a few dozen. Past this many, its nodes are too unlike for stencils to pay.
constexpr size_t most_shapes = 2000;

// Visits each value that has a gap, as an optional that it may change. They rise in the specimen.
template <class Visit>
void for_each_gap(NodeView& node, const Visit& visit) {
  Inventory& has = node.description;
  visit(has.processor_hz);
  MaybeCount virtual_memory = has.virtual_memory_bytes();
  visit(has.memory_bytes);
  visit(virtual_memory);
  if (virtual_memory) has.swap_bytes = *virtual_memory - has.memory_bytes.value_or(0);
  if (!node.status) return;

  NodeStatus& status = *node.status;
  visit(status.sampled_at);
  visit(status.reason.since);
  for_each_row(node_metrics, [&](const auto& metric) { visit(status.totals.*metric.total); });
  for (ResourceTotals& resource : status.totals.resources) {
    visit(resource.allocated);
    visit(resource.available);
    visit(resource.utilization);
    visit(resource.memory_used);
  }
  for (auto* ids : {&status.activities, &status.idle_gpu_activities}) {
    for (std::int64_t& id : *ids) {
      MaybeCount number = id;
      visit(number);
      id = static_cast<std::int64_t>(number.value_or(0));
    }
  }
}

// Values that no real node has, and that every writer spells in full.
void set_mark(MaybeCount& value, size_t number) { value = 7'340'210'000'000 + number; }
void set_mark(std::optional<double>& value, size_t number) {
  value = 7'340'220'000'000.5 + static_cast<double>(number);
}
void set_mark(std::optional<Time>& value, size_t number) {
  value = from_unix_seconds(7'340'230'000 + static_cast<std::int64_t>(number));
}
constexpr std::string_view name_mark = "n7340240000000";

}  // namespace

void NodeStencils::append_value(std::string& text, const Value& value) const {
  if (const auto* count = std::get_if<Count>(&value)) {
    append_number(text, *count);
  } else if (const auto* fraction = std::get_if<double>(&value)) {
    form_.append_fraction(text, *fraction);
  } else if (const auto* time = std::get_if<Time>(&value)) {
    append_time(text, *time);
  } else {
    text += std::get<std::string_view>(value);
  }
}

// The shape is all that a node's text depends on, but for its values.
void NodeStencils::take_apart(NodeView& node, Count hardware_class) {
  shape_.clear();
  values_.assign(1, node.name);
  const auto add_number = [&](size_t number) {
    append_number(shape_, number);
    shape_ += ' ';
  };
  const auto code_of = [](const auto& kind) { return kind ? static_cast<size_t>(*kind) + 1 : 0; };
  add_number(hardware_class);
  if (const auto& status = node.status) {
    for (const size_t number :
         {code_of(status->state), size_t{status->stale}, code_of(status->totals.memory_free_source),
          status->activities.size(), status->idle_gpu_activities.size(), status->reason.text.size(),
          status->reason.by.size()})
      add_number(number);
    shape_.append(status->reason.text).append(status->reason.by);
  }
  for_each_gap(node, [&](const auto& value) {
    shape_ += value ? '+' : '-';
    if (value) values_.emplace_back(*value);
  });
}

std::optional<NodeStencils::Stencil> NodeStencils::cut_stencil(NodeView specimen) const {
  specimen.name = name_mark;
  std::vector<Value> marks{name_mark};
  for_each_gap(specimen, [&](auto& value) {
    if (!value) return;
    set_mark(value, marks.size());
    marks.emplace_back(*value);
  });
  const std::string text = form_.write(specimen);

  struct Found {
    size_t start, end, value;
  };
  std::vector<Found> found;
  for (const Value& mark : marks) {
    std::string spelling;
    append_value(spelling, mark);
    const size_t start = text.find(spelling);
    // A trait or a reason may hold anything.
    if (start == std::string::npos || start != text.rfind(spelling)) return std::nullopt;
    found.push_back({start, start + spelling.size(), found.size()});
  }
  std::ranges::sort(found, {}, &Found::start);

  Stencil stencil;
  size_t taken = 0;
  for (const Found& mark : found) {
    stencil.gaps.push_back({text.substr(taken, mark.start - taken), mark.value});
    taken = mark.end;
  }
  stencil.ending = text.substr(taken);
  return stencil;
}

void NodeStencils::append(std::string& text, NodeView node, Count hardware_class) {
  const bool has_long_lists = node.history || (node.status && node.status->processors);
  const std::optional<Stencil>* stencil = nullptr;
  if (!has_long_lists && is_node_name(node.name)) {
    take_apart(node, hardware_class);
    auto known = by_shape_.find(shape_);
    if (known == by_shape_.end() && by_shape_.size() < most_shapes)
      known = by_shape_.emplace(shape_, cut_stencil(node)).first;
    if (known != by_shape_.end()) stencil = &known->second;
  }
  if (stencil == nullptr || !*stencil) {
    text += form_.write(node);
    return;
  }
  for (const Stencil::Gap& gap : (*stencil)->gaps) {
    text += gap.text_before;
    append_value(text, values_[gap.value]);
  }
  text += (*stencil)->ending;
}

}  // namespace besd
