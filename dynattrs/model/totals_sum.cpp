#include "dynattrs/model/totals_sum.h"

#include <algorithm>
#include <cmath>

namespace besd {

namespace {

constexpr double millionths = 1e6;

}  // namespace

// Unsigned numbers wrap round, so adding -1 times a value takes the value out.
void TotalsSum::KnownSum::count(const MaybeCount& value, std::int64_t times) {
  if (!value) return;
  sum += *value * static_cast<Count>(times);
  weight += static_cast<Count>(times);
}

void TotalsSum::KnownSum::count(const std::optional<double>& value, std::int64_t times) {
  if (value) count(MaybeCount(std::llrint(*value * millionths)), times);
}

void TotalsSum::KnownSum::give(MaybeCount& total) const {
  if (weight > 0) total = sum;
}

// Sums of measured fractions gather digits that were never measured.
void TotalsSum::KnownSum::give(std::optional<double>& total) const {
  if (weight > 0) total = round_measure(static_cast<double>(sum) / millionths);
}

void TotalsSum::count(const Node& node, bool is_measured, std::int64_t times) {
  const Totals& totals = node.totals;
  if (is_measured) {
    nodes_measured_ += times;
    processors_measured_ += times * node.sample->processors.size();
  }
  if (is_measured && totals.memory_free) {
    const auto& source = totals.memory_free_source;
    by_memory_source_.at(source ? static_cast<size_t>(*source) : by_memory_source_.size() - 1) += times;
  }
  auto* sum = metrics_.begin();
  for_each_row(node_metrics, [&](const auto& metric) {
    const bool counts = metric.sum == Sum::all_nodes || (metric.sum == Sum::measured_nodes && is_measured);
    if (counts) sum->count(totals.*metric.total, times);
    ++sum;
  });
  for (const ResourceTotals& resource : totals.resources) count_resource(resource, is_measured, times);
  count_coverage(totals, is_measured, times);
}

void TotalsSum::count_coverage(const Totals& totals, bool is_measured, std::int64_t times) {
  coverage_.nodes += times;
  if (!is_measured) return;
  if (totals.processors_busy) {
    coverage_.processor_nodes += times;
    coverage_.processors += times * totals.processors_configured.value_or(0);
  }
  if (totals.memory_free) {
    coverage_.free_memory_nodes += times;
    coverage_.memory_bytes += times * totals.memory_configured.value_or(0);
  }
  if (totals.memory_used) coverage_.used_memory_nodes += times;
}

void TotalsSum::count_resource(const ResourceTotals& resource, bool is_measured, std::int64_t times) {
  const auto is_same_model = [&](const ResourceSum& known) {
    return known.model == resource.model && known.kind == resource.kind;
  };
  const auto found = std::ranges::find_if(resources_, is_same_model);
  ResourceSum& sum = found != resources_.end()
                         ? *found
                         : resources_.emplace_back(ResourceSum{resource.kind, resource.model});
  sum.configured += times * resource.configured;
  sum.allocated.count(resource.allocated, times);
  sum.available.count(resource.available, times);
  if (!is_measured) return;
  sum.memory_used.count(resource.memory_used, times);
  sum.utilization.count(resource.utilization, times * static_cast<std::int64_t>(resource.configured));
  if (resource.utilization) sum.nodes_measured += times;
}

Totals TotalsSum::result() const {
  Totals totals{.coverage = coverage_};
  const auto* sum = metrics_.begin();
  for_each_row(node_metrics, [&](const auto& metric) {
    sum->give(totals.*metric.total);
    ++sum;
  });
  if (totals.processors_busy)
    totals.processor_utilization =
        round_measure(*totals.processors_busy / static_cast<double>(processors_measured_));
  // A sum of free memory names a source only if all of the summed nodes have the same source.
  const auto is_used = [](Count nodes) { return nodes > 0; };
  const size_t source = std::ranges::find_if(by_memory_source_, is_used) - by_memory_source_.begin();
  if (std::ranges::count_if(by_memory_source_, is_used) == 1 && source < names_of<MemorySource>.size())
    totals.memory_free_source = static_cast<MemorySource>(source);

  for (const ResourceSum& one : resources_) {
    ResourceTotals& resource =
        totals.resources.emplace_back(ResourceTotals{one.kind, one.model, one.configured});
    one.allocated.give(resource.allocated);
    one.available.give(resource.available);
    one.memory_used.give(resource.memory_used);
    one.utilization.give(resource.busy);
    resource.measured = one.utilization.weight;
    resource.nodes_measured = one.nodes_measured;
    if (const Count devices = one.utilization.weight; devices > 0)
      resource.utilization =
          round_measure(static_cast<double>(one.utilization.sum) / millionths / static_cast<double>(devices));
  }
  return totals;
}

}  // namespace besd
