// All of a filter's answer but its lists, to and from gSOAP's types.
#include "service/formats/wire/convert.h"

namespace besd {

namespace {

besd__PartitionStatusType* partition_to_wire(SoapContext& context, const Partition& partition) {
  auto* wire = context.make<besd__PartitionStatusType>();
  wire->name = partition.name;
  wire->state = name_of(partition.state);
  wire->isDefault = partition.is_default;
  wire->open = partition.open_to_caller;
  wire->hostlist = unless_empty(partition.hostlist);
  for_each_row(partition_figures,
               [&](const auto& row) { row.in_wire(*wire) = partition.figures.*row.value; });
  return wire;
}

Partition partition_from_wire(const besd__PartitionStatusType& wire) {
  Partition partition{.name = wire.name,
                      .state = from_name<PartitionState>(wire.state).value_or(PartitionState::inactive),
                      .is_default = wire.isDefault,
                      .open_to_caller = wire.open,
                      .hostlist = wire.hostlist.value_or("")};
  for_each_row(partition_figures, [&](const auto& row) { partition.figures.*row.value = row.in_wire(wire); });
  return partition;
}

}  // namespace

besd__SchedulerType* scheduler_to_wire(SoapContext& context, const std::optional<SchedulerContact>& contact) {
  if (!contact) return nullptr;
  auto* wire = context.make<besd__SchedulerType>();
  wire->reachable = contact->reachable;
  if (contact->polled_at) wire->polledAt = format_time(*contact->polled_at);
  wire->ageSeconds = contact->age_seconds;
  return wire;
}

std::optional<SchedulerContact> scheduler_from_wire(const besd__SchedulerType* scheduler) {
  if (scheduler == nullptr) return std::nullopt;
  return SchedulerContact{scheduler->reachable, parse_time(scheduler->polledAt.value_or("")),
                          scheduler->ageSeconds};
}

besd__VerdictType* verdict_to_wire(SoapContext& context, const std::optional<Verdict>& verdict) {
  if (!verdict) return nullptr;
  auto* wire = context.make<besd__VerdictType>();
  wire->when = name_of(verdict->when);
  for (const FailedConstraint& failure : verdict->failures) {
    auto* item = wire->Failed.emplace_back(context.make<besd__FailedType>());
    item->constraint = name_of(failure.constraint);
    item->nodes = failure.nodes;
    item->lasting = failure.lasting;
    item->resource = unless_empty(clean_text(failure.resource));
  }
  if (!verdict->wait) return wire;
  wire->expectedWaitSeconds = verdict->wait->likely;
  wire->expectedWaitLowSeconds = verdict->wait->low;
  wire->expectedWaitHighSeconds = verdict->wait->high;
  return wire;
}

std::optional<Verdict> verdict_from_wire(const besd__VerdictType* wire) {
  if (wire == nullptr) return std::nullopt;
  Verdict verdict{from_name<When>(wire->when).value_or(When::later)};
  for (const auto* item : wire->Failed) {
    if (const auto constraint = from_name<Constraint>(item->constraint))
      verdict.failures.push_back({*constraint, item->lasting, item->nodes, item->resource.value_or("")});
  }
  if (const auto likely = wire->expectedWaitSeconds)
    verdict.wait = {*likely, wire->expectedWaitLowSeconds.value_or(*likely),
                    wire->expectedWaitHighSeconds.value_or(*likely)};
  return verdict;
}

WireAttributes* attributes_to_wire(SoapContext& context, const Attributes& attributes) {
  auto* wire = context.make<WireAttributes>();
  wire->BasicResourceAttributesDocument = node_to_wire(context, attributes.cluster);
  wire->IsAcceptingNewActivities = attributes.accepting;
  wire->TotalNumberOfActivities = static_cast<LONG64>(attributes.total_activities);
  wire->TotalNumberOfContainedResources = static_cast<LONG64>(attributes.total_nodes);
  wire->besd__Scheduler = scheduler_to_wire(context, attributes.scheduler);
  wire->besd__ListOmitted = attributes.list_omitted;
  wire->besd__NextCursor = attributes.next_cursor;
  wire->besd__ChangeCursor = attributes.change_cursor;
  wire->besd__MatchedActivities = attributes.matched_activities;
  wire->besd__MatchedNodes = attributes.matched_nodes;
  if (attributes.at) wire->besd__At = format_time(*attributes.at);
  if (attributes.awaits_reports) wire->besd__AwaitsReports = true;
  if (attributes.partitions) {
    for (const Partition& partition : *attributes.partitions)
      wire->besd__PartitionStatus.push_back(partition_to_wire(context, partition));
  }
  wire->besd__Verdict = verdict_to_wire(context, attributes.verdict);
  return wire;
}

Attributes attributes_from_wire(const WireAttributes& document) {
  Attributes attributes{.accepting = document.IsAcceptingNewActivities,
                        .total_activities = static_cast<Count>(document.TotalNumberOfActivities),
                        .total_nodes = static_cast<Count>(document.TotalNumberOfContainedResources),
                        .scheduler = scheduler_from_wire(document.besd__Scheduler),
                        .list_omitted = document.besd__ListOmitted,
                        .next_cursor = document.besd__NextCursor,
                        .change_cursor = document.besd__ChangeCursor,
                        .matched_activities = document.besd__MatchedActivities,
                        .matched_nodes = document.besd__MatchedNodes,
                        .at = parse_time(document.besd__At.value_or("")),
                        .awaits_reports = document.besd__AwaitsReports.value_or(false)};
  if (document.BasicResourceAttributesDocument != nullptr)
    attributes.cluster = node_from_wire(*document.BasicResourceAttributesDocument);
  for (const auto* item : document.besd__PartitionStatus) {
    if (!attributes.partitions) attributes.partitions.emplace();
    attributes.partitions->push_back(partition_from_wire(*item));
  }
  attributes.verdict = verdict_from_wire(document.besd__Verdict);
  return attributes;
}

}  // namespace besd
