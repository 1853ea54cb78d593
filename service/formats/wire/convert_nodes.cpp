// Nodes and groups, to and from gSOAP's types.
#include <fmt/ranges.h>

#include "service/formats/wire/convert.h"

namespace besd {

namespace {

using WireNodeStatus = hpcp_af__NodeStatusType;
using WireGroupStatus = hpcp_af__GroupStatusType;

// A node's status and a group's have the same totals under different names.
template <class Row, class Status>
auto& element_for(const Row& metric, Status& status) {
  if constexpr (std::is_same_v<const Status, const WireNodeStatus>) {
    return metric.in_node_status(status);
  } else {
    return metric.in_group_status(status);
  }
}

template <class Number, class WireNumber>
void write_total(SoapContext& /*context*/, const Totals& /*totals*/, const std::optional<Number>& value,
                 std::optional<WireNumber>& element) {
  element = value;
}

// Free memory is the one total whose element has an attribute.
void write_total(SoapContext& context, const Totals& totals, const MaybeCount& value,
                 hpcp_af__MemoryFreeType*& element) {
  if (!value) return;
  element = context.make<hpcp_af__MemoryFreeType>();
  element->__item = *value;
  if (totals.memory_free_source) element->source = name_of(*totals.memory_free_source);
}

template <class WireNumber>
std::optional<WireNumber> read_total(const std::optional<WireNumber>& element, Totals& /*totals*/) {
  return element;
}

MaybeCount read_total(const hpcp_af__MemoryFreeType* element, Totals& totals) {
  if (element == nullptr) return std::nullopt;
  totals.memory_free_source = from_name<MemorySource>(element->source.value_or(""));
  return element->__item;
}

using WireResourceTotals = std::vector<hpcp_af__ResourceTotalType*>;

template <class Status>
void write_totals(SoapContext& context, const Totals& totals, Status& status, WireResourceTotals& resources) {
  for_each_row(node_metrics, [&](const auto& metric) {
    write_total(context, totals, totals.*metric.total, element_for(metric, status));
  });
  for (const ResourceTotals& resource : totals.resources) {
    auto* item = resources.emplace_back(context.make<hpcp_af__ResourceTotalType>());
    item->kind = resource.kind;
    item->model = unless_empty(resource.model);
    item->configured = resource.configured;
    item->allocated = resource.allocated;
    item->available = resource.available;
    item->utilization = resource.utilization;
    item->memoryUsed = resource.memory_used;
    item->measured = resource.measured;
    item->busy = resource.busy;
    item->nodesMeasured = resource.nodes_measured;
  }
  if (!totals.coverage) return;
  for_each_figure_of(*totals.coverage,
                     [&](const char* /*name*/, Count value, auto in_wire) { in_wire(status) = value; });
}

template <class Status>
Totals read_totals(const Status& status, const WireResourceTotals& resources) {
  Totals totals;
  for_each_row(node_metrics, [&](const auto& metric) {
    totals.*metric.total = read_total(element_for(metric, status), totals);
  });
  for (const auto* item : resources) {
    totals.resources.push_back({item->kind, item->model.value_or(""), item->configured, item->allocated,
                                item->available, item->utilization, item->memoryUsed, item->measured,
                                item->busy, item->nodesMeasured});
  }
  if (!status.coverageNodes) return totals;
  for_each_figure_of(totals.coverage.emplace(), [&](const char* /*name*/, Count& value, auto in_wire) {
    value = in_wire(status).value_or(0);
  });
  return totals;
}

WireNodeStatus* write_status(SoapContext& context, const NodeStatus& status) {
  auto* wire = context.make<WireNodeStatus>();
  write_totals(context, status.totals, *wire, wire->NodeTotalResource);
  if (status.state) wire->state = name_of(*status.state);
  if (status.sampled_at) wire->sampledAt = format_time(*status.sampled_at);
  wire->stale = status.stale;
  wire->odd = unless_empty(join(names_in(status.oddities), " "));
  wire->reason = unless_empty(status.reason.text);
  wire->reasonBy = unless_empty(status.reason.by);
  if (status.reason.since) wire->reasonSince = format_time(*status.reason.since);
  wire->Activity.assign(status.activities.begin(), status.activities.end());
  if (!status.idle_gpu_activities.empty())
    wire->idleGpuActivities = fmt::to_string(fmt::join(status.idle_gpu_activities, " "));
  if (!status.processors) return wire;
  wire->Processors = context.make<hpcp_af__ProcessorsType>();
  for (const ProcessorUse& use : *status.processors) {
    auto* processor = wire->Processors->Processor.emplace_back(context.make<hpcp_af__ProcessorType>());
    processor->ProcessorNumber = use.number;
    processor->Utilization = round_measure(use.utilization);
  }
  return wire;
}

NodeStatus read_status(const WireNodeStatus& wire) {
  NodeStatus status{.state = from_name<NodeState>(wire.state.value_or("")),
                    .sampled_at = parse_time(wire.sampledAt.value_or("")),
                    .stale = wire.stale,
                    .totals = read_totals(wire, wire.NodeTotalResource),
                    .activities = {wire.Activity.begin(), wire.Activity.end()},
                    .reason = {wire.reason.value_or(""), wire.reasonBy.value_or(""),
                               parse_time(wire.reasonSince.value_or(""))}};
  const std::string idle_gpu_activities = wire.idleGpuActivities.value_or("");
  for (const auto id : words(idle_gpu_activities))
    status.idle_gpu_activities.push_back(parse_number<ActivityId>(id).value_or(0));
  const std::string oddities = wire.odd.value_or("");
  for (const auto name : words(oddities)) {
    if (const auto oddity = from_name<Oddity>(name)) status.oddities.push_back(*oddity);
  }
  if (wire.Processors == nullptr) return status;
  auto& processors = status.processors.emplace();
  for (const auto* processor : wire.Processors->Processor)
    processors.push_back({processor->ProcessorNumber, static_cast<float>(processor->Utilization)});
  return status;
}

hpcp_af__NodeHistoryType* write_history(SoapContext& context, const std::vector<PastStatus>& history) {
  auto* wire = context.make<hpcp_af__NodeHistoryType>();
  for (const PastStatus& past : history) {
    auto* item = wire->Past.emplace_back(context.make<hpcp_af__PastType>());
    item->at = format_time(past.at);
    if (past.status) item->Status = write_status(context, *past.status);
  }
  return wire;
}

std::vector<PastStatus> read_history(const hpcp_af__NodeHistoryType& wire) {
  std::vector<PastStatus> history;
  for (const auto* item : wire.Past) {
    PastStatus& past = history.emplace_back(PastStatus{parse_time(item->at).value_or(Time())});
    if (item->Status != nullptr) past.status = read_status(*item->Status);
  }
  return history;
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
    item->kind = resource.kind;
    item->model = unless_empty(resource.model);
    item->__item = resource.count;
    item->memory = resource.memory_bytes;
  }
  wire->besd__NetworkBandwidth = has.network_bits_per_second;
  wire->hpcp_af__NodeCount = node.node_count;
  if (node.status) wire->hpcp_af__NodeStatus = write_status(context, *node.status);
  if (node.history) wire->hpcp_af__NodeHistory = write_history(context, *node.history);
  if (node.group_status) {
    auto* group = context.make<WireGroupStatus>();
    wire->hpcp_af__GroupStatus = group;
    write_totals(context, node.group_status->totals, *group, group->GroupTotalResource);
    group->nodesMeasured = node.group_status->nodes_measured;
  }
  return wire;
}

NodeView node_from_wire(const WireNode& node) {
  NodeView view{.name = node.ResourceName.value_or(""), .node_count = node.hpcp_af__NodeCount};
  Inventory& has = view.description;
  has = {.processors = whole(node.CPUCount),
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
  if (const auto* group = node.hpcp_af__GroupStatus)
    view.group_status = {read_totals(*group, group->GroupTotalResource), group->nodesMeasured};
  if (node.hpcp_af__NodeHistory != nullptr) view.history = read_history(*node.hpcp_af__NodeHistory);
  return view;
}

}  // namespace besd
