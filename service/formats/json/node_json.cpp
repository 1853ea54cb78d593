// A node or a group in JSON. The totals follow the table of metrics.
#include "dynattrs/model/hostlist.h"
#include "service/formats/json/json_view.h"
#include "service/formats/json/object_writer.h"

namespace besd {

namespace {

void add_resource_totals(ObjectWriter& out, const ResourceTotals& resource) {
  out.add("kind", resource.kind);
  out.add("model", unless_empty(resource.model));
  out.add("configured", resource.configured);
  out.add("allocated", resource.allocated);
  out.add("available", resource.available);
  out.add("utilization", resource.utilization);
  out.add("memoryUsed", resource.memory_used);
  out.add("measured", resource.measured);
  out.add("busy", resource.busy);
  out.add("nodesMeasured", resource.nodes_measured);
}

void add_totals(ObjectWriter& out, const Totals& totals) {
  for_each_row(node_metrics, [&](const auto& metric) { out.add(metric.json_key, totals.*metric.total); });
  if (totals.memory_free && totals.memory_free_source)
    out.add<std::string>("memoryFreeSource", name_of(*totals.memory_free_source));
  out.add_objects("resources", totals.resources, add_resource_totals);
  if (!totals.coverage) return;
  ObjectWriter coverage(out.key("coverage"));
  for_each_figure_of(*totals.coverage,
                     [&](const char* name, Count value, auto /*in_wire*/) { coverage.add(name, value); });
}

void add_processor(ObjectWriter& out, const ProcessorUse& use) {
  out.add("number", use.number);
  out.add("utilization", round_measure(use.utilization));
}

// All but the activities, which the history does not have.
void add_status(ObjectWriter& out, const NodeStatus& status) {
  add_totals(out, status.totals);
  if (status.state) out.add<std::string>("state", name_of(*status.state));
  out.add("sampledAt", status.sampled_at);
  out.add("stale", status.stale);
  if (!status.oddities.empty()) out.add_values("odd", names_in(status.oddities));
  out.add("reason", unless_empty(status.reason.text));
  out.add("reasonBy", unless_empty(status.reason.by));
  out.add("reasonSince", status.reason.since);
  if (!status.idle_gpu_activities.empty()) out.add_values("idleGpuActivities", status.idle_gpu_activities);
  if (status.processors) out.add_objects("processors", *status.processors, add_processor);
}

void add_past_status(ObjectWriter& out, const PastStatus& past) {
  out.add("at", past.at);
  if (past.status) add_status(out, *past.status);
}

void add_resource(ObjectWriter& out, const Resource& resource) {
  out.add("kind", resource.kind);
  out.add("model", unless_empty(resource.model));
  out.add("count", resource.count);
  out.add("memoryBytes", resource.memory_bytes);
}

void add_inventory(ObjectWriter& out, const Inventory& has) {
  if (!has.os.empty()) out.add<std::string>("os", jsdl_os(has.os));
  out.add("osVersion", unless_empty(has.os_version));
  if (!has.architecture.empty()) out.add<std::string>("architecture", jsdl_architecture(has.architecture));
  out.add("processors", has.processors);
  out.add("processorHz", has.processor_hz);
  out.add("memoryBytes", has.memory_bytes);
  out.add("virtualMemoryBytes", has.virtual_memory_bytes());
  out.add("networkBitsPerSecond", has.network_bits_per_second);
  out.add_values("traits", has.traits);
  out.add_objects("resources", has.resources, add_resource);
}

}  // namespace

void append_node_json(std::string& text, const NodeView& node) {
  ObjectWriter out(text);
  out.add("name", node.name);
  add_inventory(out, node.description);
  if (node.node_count) {
    const auto names = words(node.name, ",");
    out.add("nodeCount", node.node_count);
    out.add("hostlist", compress_hostlist({names.begin(), names.end()}));
  }
  if (node.group_status) {
    ObjectWriter status(out.key("status"));
    add_totals(status, node.group_status->totals);
    status.add("nodesMeasured", node.group_status->nodes_measured);
  } else if (node.status) {
    ObjectWriter status(out.key("status"));
    add_status(status, *node.status);
    status.add_values("activities", node.status->activities);
  }
  if (node.history) out.add_objects("history", *node.history, add_past_status);
}

std::string node_json(const NodeView& node) {
  std::string text;
  append_node_json(text, node);
  return text;
}

}  // namespace besd
