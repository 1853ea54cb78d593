#include "dynattrs/model/totals.h"

#include <algorithm>

#include "dynattrs/model/device_models.h"

namespace besd {

namespace {

Count left_of(Count whole, Count taken) { return whole - std::min(whole, taken); }

template <class T>
void add_known(std::optional<T>& sum, const std::optional<T>& value) {
  if (!value) return;
  if (sum) {
    *sum += *value;
  } else {
    sum = value;
  }
}

// Sums of measured fractions gather digits that were never measured.
void round_sum(std::optional<double>& sum) {
  if (sum) sum = round_measure(*sum);
}
void round_sum(MaybeCount& /*exact*/) {}

void fill_allocated(Totals& totals, const Allocation& allocation) {
  const Count reserved = allocation.processors_reserved();
  const bool wholly_reserved = reserved > 0 && reserved >= totals.processors_configured;
  const bool starts_jobs = allocation.state == NodeState::up && !allocation.closed && !wholly_reserved;
  totals.processors_allocated = allocation.processors;
  if (totals.processors_configured) {
    totals.processors_available =
        starts_jobs ? left_of(*totals.processors_configured, allocation.processors + reserved) : 0;
  }
  totals.memory_allocated = allocation.memory_bytes;
  if (totals.memory_configured)
    totals.memory_unallocated = left_of(*totals.memory_configured, allocation.memory_bytes);
  for (size_t i = 0; i < totals.resources.size(); ++i) {
    const Count taken = i < allocation.resources.size() ? allocation.resources[i] : 0;
    totals.resources[i].allocated = taken;
    totals.resources[i].available = starts_jobs ? left_of(totals.resources[i].configured, taken) : 0;
  }
}

void fill_measured(Totals& totals, const Sample& sample, MaybeCount machine_memory) {
  if (!sample.processors.empty()) {
    double busy = 0;
    for (const ProcessorUse& processor : sample.processors) busy += round_measure(processor.utilization);
    totals.processors_busy = round_measure(busy);
    totals.processor_utilization = round_measure(busy / static_cast<double>(sample.processors.size()));
  }
  for_each_probed_metric([&](const auto& metric) { totals.*metric.total = sample.*metric.probed.value; });
  totals.memory_free_source = sample.memory_free_source;
  if (machine_memory && sample.memory_free_bytes)
    totals.memory_used = left_of(*machine_memory, *sample.memory_free_bytes);
  for (ResourceTotals& resource : totals.resources) {
    if (const ResourceUse* use = probed_entry_for(resource, totals.resources, sample.resources)) {
      resource.utilization = use->utilization;
      resource.memory_used = use->memory_used_bytes;
    }
  }
}

}  // namespace

Totals compute_totals(const Inventory& inventory, const Allocation* allocation, const Sample* sample,
                      MaybeCount machine_memory) {
  Totals totals{.processors_configured = inventory.processors, .memory_configured = inventory.memory_bytes};
  for (const Resource& resource : inventory.resources)
    totals.resources.push_back({resource.kind, resource.model, resource.count});
  if (allocation != nullptr) fill_allocated(totals, *allocation);
  if (sample != nullptr) fill_measured(totals, *sample, machine_memory);
  return totals;
}

Totals Node::totals_at(SteadyTime now) const {
  if (!sample || !stale(now)) return totals;
  return compute_totals(*inventory, allocation.get(), nullptr, std::nullopt);
}

void TotalsSum::add(const Node& node, SteadyTime now) {
  const Totals& totals = node.totals;
  const bool measured = node.measured(now);
  if (measured) {
    ++nodes_measured_;
    processors_measured_ += node.sample->processors.size();
  }
  // A sum of free memory names its source only if all of its nodes have the same one.
  if (measured && totals.memory_free) {
    if (!sum_.memory_free) sum_.memory_free_source = totals.memory_free_source;
    if (sum_.memory_free_source != totals.memory_free_source) sum_.memory_free_source.reset();
  }
  for_each_row(node_metrics, [&](const auto& metric) {
    const bool counts = metric.sum == Sum::all_nodes || (metric.sum == Sum::measured_nodes && measured);
    if (counts) add_known(sum_.*metric.total, totals.*metric.total);
  });
  if (!totals.resources.empty()) add_resources(node, measured);
}

void TotalsSum::add_resources(const Node& node, bool measured) {
  for (const ResourceTotals& resource : node.totals.resources) {
    const auto same_model = [&](const ResourceTotals& known) {
      return known.model == resource.model && known.kind == resource.kind;
    };
    const size_t index = std::ranges::find_if(sum_.resources, same_model) - sum_.resources.begin();
    if (index == sum_.resources.size()) {
      sum_.resources.push_back({resource.kind, resource.model});
      devices_measured_.push_back(0);
    }
    ResourceTotals& sum = sum_.resources[index];
    sum.configured += resource.configured;
    add_known(sum.allocated, resource.allocated);
    add_known(sum.available, resource.available);
    if (measured) add_known(sum.memory_used, resource.memory_used);
    if (measured && resource.utilization && resource.configured > 0) {
      sum.utilization =
          sum.utilization.value_or(0) + *resource.utilization * static_cast<double>(resource.configured);
      devices_measured_[index] += resource.configured;
    }
  }
}

Totals TotalsSum::result() const {
  Totals totals = sum_;
  if (totals.processors_busy) {
    totals.processor_utilization =
        round_measure(*totals.processors_busy / static_cast<double>(processors_measured_));
  }
  for_each_row(node_metrics, [&](const auto& metric) { round_sum(totals.*metric.total); });
  for (size_t i = 0; i < totals.resources.size(); ++i) {
    auto& utilization = totals.resources[i].utilization;
    if (utilization) utilization = round_measure(*utilization / static_cast<double>(devices_measured_[i]));
  }
  return totals;
}

}  // namespace besd
