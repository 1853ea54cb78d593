#include <cmath>
#include <tuple>

#include "service/formats/wire/convert.h"

namespace besd {

namespace {

// The totals in one order, so that a node's and a group's are copied by the same code.
// MemoryFree and the resources, which have attributes, come last.
template <class Status>
auto node_totals(Status& s) {
  return std::tie(s.NodeTotalProcessorsConfigured, s.NodeTotalProcessorsAllocated,
                  s.NodeTotalProcessorsAvailable, s.NodeTotalProcessorsBusy, s.NodeTotalProcessorUtilization,
                  s.NodeTotalLoadAverage, s.NodeTotalMemoryConfigured, s.NodeTotalMemoryAllocated,
                  s.NodeTotalMemoryUnallocated, s.NodeTotalMemoryUsed, s.NodeTotalSwapFree);
}

template <class Status>
auto group_totals(Status& s) {
  return std::tie(s.GroupTotalProcessorsConfigured, s.GroupTotalProcessorsAllocated,
                  s.GroupTotalProcessorsAvailable, s.GroupTotalProcessorsBusy,
                  s.GroupTotalProcessorUtilization, s.GroupTotalLoadAverage, s.GroupTotalMemoryConfigured,
                  s.GroupTotalMemoryAllocated, s.GroupTotalMemoryUnallocated, s.GroupTotalMemoryUsed,
                  s.GroupTotalSwapFree);
}

template <class Plain>
auto plain_totals(Plain& t) {
  return std::tie(t.processors_configured, t.processors_allocated, t.processors_available, t.processors_busy,
                  t.processor_utilization, t.load_average, t.memory_configured, t.memory_allocated,
                  t.memory_unallocated, t.memory_used, t.swap_free);
}

using WireResourceTotals = std::vector<hpcp_af__ResourceTotalType*>;

void write_attributed(SoapContext& context, const Totals& totals, hpcp_af__MemoryFreeType*& free,
                      WireResourceTotals& resources) {
  if (totals.memory_free) {
    free = context.make<hpcp_af__MemoryFreeType>();
    free->__item = *totals.memory_free;
    if (totals.memory_free_source) free->source = name_of(*totals.memory_free_source);
  }
  for (const ResourceTotals& resource : totals.resources) {
    auto* item = resources.emplace_back(context.make<hpcp_af__ResourceTotalType>());
    std::tie(item->kind, item->model, item->configured, item->allocated, item->available, item->utilization,
             item->memoryUsed) =
        std::tuple(resource.kind, unless_empty(resource.model), resource.configured, resource.allocated,
                   resource.available, resource.utilization, resource.memory_used);
  }
}

Totals read_attributed(const hpcp_af__MemoryFreeType* free, const WireResourceTotals& resources) {
  Totals totals;
  if (free != nullptr) {
    totals.memory_free = free->__item;
    totals.memory_free_source = from_name<MemorySource>(free->source.value_or(""));
  }
  for (const auto* item : resources) {
    totals.resources.push_back({item->kind, item->model.value_or(""), item->configured, item->allocated,
                                item->available, item->utilization, item->memoryUsed});
  }
  return totals;
}

hpcp_af__NodeStatusType* write_status(SoapContext& context, const NodeStatus& status) {
  auto* wire = context.make<hpcp_af__NodeStatusType>();
  node_totals(*wire) = plain_totals(status.totals);
  write_attributed(context, status.totals, wire->NodeTotalMemoryFree, wire->NodeTotalResource);
  if (status.state) wire->state = name_of(*status.state);
  if (status.sampled_at) wire->sampledAt = format_time(*status.sampled_at);
  wire->stale = status.stale;
  wire->Activity.assign(status.activities.begin(), status.activities.end());
  if (!status.processors) return wire;
  wire->Processors = context.make<hpcp_af__ProcessorsType>();
  for (const ProcessorUse& use : *status.processors) {
    auto* processor = wire->Processors->Processor.emplace_back(context.make<hpcp_af__ProcessorType>());
    processor->ProcessorNumber = use.number;
    processor->Utilization = round_measure(use.utilization);
  }
  return wire;
}

NodeStatus read_status(const hpcp_af__NodeStatusType& wire) {
  NodeStatus status{.state = from_name<NodeState>(wire.state.value_or("")),
                    .sampled_at = parse_time(wire.sampledAt.value_or("")),
                    .stale = wire.stale,
                    .totals = read_attributed(wire.NodeTotalMemoryFree, wire.NodeTotalResource),
                    .activities = {wire.Activity.begin(), wire.Activity.end()}};
  plain_totals(status.totals) = node_totals(wire);
  if (wire.Processors == nullptr) return status;
  auto& processors = status.processors.emplace();
  for (const auto* processor : wire.Processors->Processor)
    processors.push_back({processor->ProcessorNumber, static_cast<float>(processor->Utilization)});
  return status;
}

void write_platform(SoapContext& context, const Inventory& has, WireNode& wire) {
  if (!has.os.empty() || !has.os_version.empty()) {
    wire.OperatingSystem = context.make<jsdl__OperatingSystem_USCOREType>();
    wire.OperatingSystem->OperatingSystemVersion = unless_empty(has.os_version);
  }
  if (!has.os.empty()) {
    wire.OperatingSystem->OperatingSystemType = context.make<jsdl__OperatingSystemType_USCOREType>();
    wire.OperatingSystem->OperatingSystemType->OperatingSystemName = jsdl_os(has.os);
  }
  if (!has.architecture.empty()) {
    wire.CPUArchitecture = context.make<jsdl__CPUArchitecture_USCOREType>();
    wire.CPUArchitecture->CPUArchitectureName = jsdl_architecture(has.architecture);
  }
}

MaybeCount whole(std::optional<double> value) {
  return value && *value >= 0 && *value < 1e19 ? MaybeCount(static_cast<Count>(*value)) : std::nullopt;
}

}  // namespace

WireNode* node_to_wire(SoapContext& context, const NodeView& node) {
  const Inventory& has = node.description;
  auto* wire = context.make<WireNode>();
  wire->ResourceName = node.name;
  write_platform(context, has, *wire);
  wire->CPUCount = has.processors;
  wire->CPUSpeed = has.processor_hz;
  wire->PhysicalMemory = has.memory_bytes;
  wire->VirtualMemory = has.virtual_memory_bytes();
  wire->besd__Trait = has.traits;
  for (const Resource& resource : has.resources) {
    auto* item = wire->besd__Resource.emplace_back(context.make<besd__ResourceType>());
    std::tie(item->kind, item->model, item->__item, item->memory) =
        std::tuple(resource.kind, unless_empty(resource.model), resource.count, resource.memory_bytes);
  }
  wire->besd__NetworkBandwidth = has.network_bits_per_second;
  wire->hpcp_af__NodeCount = node.node_count;
  if (node.status) wire->hpcp_af__NodeStatus = write_status(context, *node.status);
  if (node.group_status) {
    auto* group = wire->hpcp_af__GroupStatus = context.make<hpcp_af__GroupStatusType>();
    group_totals(*group) = plain_totals(node.group_status->totals);
    write_attributed(context, node.group_status->totals, group->GroupTotalMemoryFree,
                     group->GroupTotalResource);
    group->nodesMeasured = node.group_status->nodes_measured;
  }
  return wire;
}

NodeView node_from_wire(const WireNode& node) {
  NodeView view{.name = node.ResourceName.value_or(""), .node_count = node.hpcp_af__NodeCount};
  Inventory& has = view.description = {.processors = whole(node.CPUCount),
                                       .processor_hz = whole(node.CPUSpeed),
                                       .network_bits_per_second = node.besd__NetworkBandwidth,
                                       .memory_bytes = whole(node.PhysicalMemory),
                                       .traits = node.besd__Trait};
  if (const auto all = whole(node.VirtualMemory); all && has.memory_bytes && *all >= *has.memory_bytes)
    has.swap_bytes = *all - *has.memory_bytes;
  if (node.CPUArchitecture != nullptr) has.architecture = node.CPUArchitecture->CPUArchitectureName;
  if (const auto* system = node.OperatingSystem) {
    has.os_version = system->OperatingSystemVersion.value_or("");
    if (system->OperatingSystemType != nullptr) has.os = system->OperatingSystemType->OperatingSystemName;
  }
  for (const auto* item : node.besd__Resource)
    has.resources.push_back({item->kind, item->model.value_or(""), item->__item, item->memory});
  if (node.hpcp_af__NodeStatus != nullptr) view.status = read_status(*node.hpcp_af__NodeStatus);
  if (const auto* group = node.hpcp_af__GroupStatus) {
    GroupStatus& status = view.group_status.emplace(GroupStatus{
        read_attributed(group->GroupTotalMemoryFree, group->GroupTotalResource), group->nodesMeasured});
    plain_totals(status.totals) = group_totals(*group);
  }
  return view;
}

}  // namespace besd
