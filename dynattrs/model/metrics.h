// The one table of a node's metrics. An agent's report, the sums over groups, SOAP, JSON, /metrics and the
// client's reading are all made from the table, which does not compile unless every number has a row.
#pragma once

#include "common/tables.h"
#include "dynattrs/model/node.h"

namespace besd {

struct ResourceTotals {
  std::string kind;
  std::string model;
  Count configured = 0;
  MaybeCount allocated;
  MaybeCount available;
  std::optional<double> utilization;  // The mean over the measured devices.
  MaybeCount memory_used;
  MaybeCount measured;         // How many devices that mean covers.
  std::optional<double> busy;  // The sum of the measured devices' utilisations.
  MaybeCount nodes_measured;   // Only of a sum: how many nodes those devices are in.

  // For one node, whose devices of one model are measured together.
  void set_utilization(std::optional<double> mean) {
    utilization = mean;
    if (!mean) return;
    measured = configured;
    busy = round_measure(*mean * static_cast<double>(configured));
  }
};

// What the measured figures of a sum cover. A measured figure is never scaled up to the other nodes.
struct SumCoverage {
  Count nodes = 0;  // All that are in the sum.
  Count processor_nodes = 0;
  Count processors = 0;  // What those nodes have configured.
  Count free_memory_nodes = 0;
  Count memory_bytes = 0;  // What those nodes have configured.
  Count used_memory_nodes = 0;
};

// Each figure of a coverage, with its name in JSON and its attribute in SOAP.
template <class AnyCoverage, class Visit>
void for_each_figure_of(AnyCoverage& coverage, Visit visit) {
  static_assert(member_count<SumCoverage>() == 6, "name the new member of SumCoverage here");
  visit("nodes", coverage.nodes, [](auto& wire) -> auto& { return wire.coverageNodes; });
  visit("processorNodes", coverage.processor_nodes,
        [](auto& wire) -> auto& { return wire.coverageProcessorNodes; });
  visit("processors", coverage.processors, [](auto& wire) -> auto& { return wire.coverageProcessors; });
  visit("freeMemoryNodes", coverage.free_memory_nodes,
        [](auto& wire) -> auto& { return wire.coverageFreeMemoryNodes; });
  visit("memoryBytes", coverage.memory_bytes, [](auto& wire) -> auto& { return wire.coverageMemoryBytes; });
  visit("usedMemoryNodes", coverage.used_memory_nodes,
        [](auto& wire) -> auto& { return wire.coverageUsedMemoryNodes; });
}

// The totals of one node, or the sums over many.
struct Totals {
  MaybeCount processors_configured;
  MaybeCount processors_allocated;
  MaybeCount processors_available;
  std::optional<double> processors_busy;
  std::optional<double> processor_utilization;
  std::optional<double> load_average;
  MaybeCount memory_configured;
  MaybeCount memory_allocated;
  MaybeCount memory_unallocated;
  MaybeCount memory_used;
  MaybeCount memory_free;
  std::optional<MemorySource> memory_free_source;
  MaybeCount swap_free;
  std::vector<ResourceTotals> resources;
  std::optional<SumCoverage> coverage;  // Only of a sum.
};

// Which nodes a group's figure is the sum over.
enum class Sum { all_nodes, measured_nodes, not_a_sum };

// A metric's series in /metrics. With no name, the metric has no series.
struct Gauge {
  const char* name = nullptr;
  const char* help = nullptr;
  const char* status = nullptr;  // The label that tells this series from other series of the same name.
};

// Where a metric comes from, if a probe measures the metric directly. Other metrics are made in
// compute_totals.
template <class Number>
struct Probed {
  std::optional<Number> Sample::* value = nullptr;
  const char* report_key = nullptr;
  double most = 0;  // A report with more is refused.
};

template <class Number, class InNode, class InGroup>
struct Metric {
  std::optional<Number> Totals::* total;
  const char* json_key;
  const char* element;  // After "NodeTotal" or "GroupTotal".
  // These functions give the members of gSOAP's NodeStatus and GroupStatus, so the schema must have both
  // elements.
  InNode in_node_status;
  InGroup in_group_status;
  Sum sum;
  Gauge gauge;
  Probed<Number> probed;
};

template <class Number, class InNode, class InGroup>
constexpr Metric<Number, InNode, InGroup> metric(std::optional<Number> Totals::* total, const char* json_key,
                                                 const char* element, InNode in_node, InGroup in_group,
                                                 Sum sum, Gauge gauge = {}, Probed<Number> probed = {}) {
  return {total, json_key, element, in_node, in_group, sum, gauge, probed};
}

constexpr Gauge processors_gauge(const char* status) {
  return {"besd_processors", "Processors, by what the scheduler has promised.", status};
}
constexpr Gauge memory_gauge(const char* status) {
  return {"besd_memory_bytes", "Memory. Used and free are measured.", status};
}

constexpr double most_reported_bytes = 1e15;

#define BESD_ELEMENT(name)                                             \
  #name, [](auto& status) -> auto& { return status.NodeTotal##name; }, \
      [](auto& status) -> auto& { return status.GroupTotal##name; }

// clang-format off
inline constexpr std::tuple node_metrics{
    metric(&Totals::processors_configured, "processorsConfigured", BESD_ELEMENT(ProcessorsConfigured),
           Sum::all_nodes, processors_gauge("configured")),
    metric(&Totals::processors_allocated, "processorsAllocated", BESD_ELEMENT(ProcessorsAllocated),
           Sum::all_nodes, processors_gauge("allocated")),
    metric(&Totals::processors_available, "processorsAvailable", BESD_ELEMENT(ProcessorsAvailable),
           Sum::all_nodes, processors_gauge("available")),
    metric(&Totals::processors_busy, "processorsBusy", BESD_ELEMENT(ProcessorsBusy),
           Sum::measured_nodes, {"besd_processors_busy", "The sum of the measured utilisations."}),
    metric(&Totals::processor_utilization, "processorUtilization", BESD_ELEMENT(ProcessorUtilization),
           Sum::not_a_sum),
    metric(&Totals::load_average, "loadAverage", BESD_ELEMENT(LoadAverage),
           Sum::measured_nodes, {}, {&Sample::load_average, "load_average", 1e6}),
    metric(&Totals::memory_configured, "memoryConfigured", BESD_ELEMENT(MemoryConfigured),
           Sum::all_nodes, memory_gauge("configured")),
    metric(&Totals::memory_allocated, "memoryAllocated", BESD_ELEMENT(MemoryAllocated),
           Sum::all_nodes, memory_gauge("allocated")),
    metric(&Totals::memory_unallocated, "memoryUnallocated", BESD_ELEMENT(MemoryUnallocated),
           Sum::all_nodes, memory_gauge("unallocated")),
    metric(&Totals::memory_used, "memoryUsed", BESD_ELEMENT(MemoryUsed),
           Sum::measured_nodes, memory_gauge("used")),
    metric(&Totals::memory_free, "memoryFree", BESD_ELEMENT(MemoryFree),
           Sum::measured_nodes, memory_gauge("free"),
           {&Sample::memory_free_bytes, "memory_free_bytes", most_reported_bytes}),
    metric(&Totals::swap_free, "swapFree", BESD_ELEMENT(SwapFree),
           Sum::measured_nodes, {}, {&Sample::swap_free_bytes, "swap_free_bytes", most_reported_bytes}),
};
// clang-format on

#undef BESD_ELEMENT

template <class Visit>
constexpr void for_each_probed_metric(Visit visit) {
  for_each_row(node_metrics, [&](const auto& metric) {
    if (metric.probed.report_key != nullptr) visit(metric);
  });
}

constexpr size_t probed_metric_count() {
  size_t count = 0;
  for_each_probed_metric([&](const auto& /*metric*/) { ++count; });
  return count;
}

// The members that are no single number are memory_free_source, resources and coverage, and in a Sample also
// taken, processors and idle_gpu_activities.
static_assert(row_count(node_metrics) + 3 == member_count<Totals>(),
              "give the new member of Totals a row in node_metrics");
static_assert(probed_metric_count() + 5 == member_count<Sample>(),
              "name the new member of Sample in a row of node_metrics");

}  // namespace besd
