#include "dynattrs/model/totals.h"

#include <algorithm>

#include "dynattrs/model/device_models.h"

namespace besd {

namespace {

Count left_of(Count whole, Count taken) { return whole - std::min(whole, taken); }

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
      resource.set_utilization(use->utilization);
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

}  // namespace besd
