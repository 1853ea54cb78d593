#include "service/formats/json/json_view.h"

#include <algorithm>
#include <iterator>

#include <fmt/format.h>

#include "common/json.h"
#include "dynattrs/model/hostlist.h"
#include "service/formats/json/use_json.h"
#include "service/model/activity/activity_fields.h"

namespace besd {

namespace {

void put_time(Json& object, const char* key, std::optional<Time> time) {
  if (time) object[key] = format_time(*time);
}

Json totals_json(const Totals& totals) {
  Json out{{"resources", Json::array()}};
  for_each_row(node_metrics, [&](const auto& metric) { put(out, metric.json_key, totals.*metric.total); });
  if (totals.memory_free && totals.memory_free_source)
    out["memoryFreeSource"] = name_of(*totals.memory_free_source);
  for (const ResourceTotals& resource : totals.resources) {
    Json& item =
        out["resources"].emplace_back(Json{{"kind", resource.kind}, {"configured", resource.configured}});
    put(item, "model", unless_empty(resource.model));
    put(item, "allocated", resource.allocated);
    put(item, "available", resource.available);
    put(item, "utilization", resource.utilization);
    put(item, "memoryUsed", resource.memory_used);
  }
  return out;
}

Json status_json(const NodeStatus& status) {
  Json out = totals_json(status.totals);
  if (status.state) out["state"] = name_of(*status.state);
  put_time(out, "sampledAt", status.sampled_at);
  out["stale"] = status.stale;
  put(out, "reason", unless_empty(status.reason.text));
  put(out, "reasonBy", unless_empty(status.reason.by));
  put_time(out, "reasonSince", status.reason.since);
  out["activities"] = status.activities;
  if (!status.idle_gpu_activities.empty()) out["idleGpuActivities"] = status.idle_gpu_activities;
  for (const ProcessorUse& use : status.processors.value_or(std::vector<ProcessorUse>{})) {
    out["processors"].push_back({{"number", use.number}, {"utilization", round_measure(use.utilization)}});
  }
  return out;
}

Json history_json(const std::vector<PastStatus>& history) {
  Json points = Json::array();
  for (const PastStatus& past : history) {
    Json& point = points.emplace_back(past.status ? status_json(*past.status) : Json::object());
    point["at"] = format_time(past.at);
    // The history does not have them, which an empty list would not say.
    point.erase("activities");
  }
  return points;
}

Json view_json(const NodeView& node) {
  const Inventory& has = node.description;
  Json out{{"name", node.name}, {"traits", has.traits}, {"resources", Json::array()}};
  if (!has.os.empty()) out["os"] = jsdl_os(has.os);
  put(out, "osVersion", unless_empty(has.os_version));
  if (!has.architecture.empty()) out["architecture"] = jsdl_architecture(has.architecture);
  put(out, "processors", has.processors);
  put(out, "processorHz", has.processor_hz);
  put(out, "memoryBytes", has.memory_bytes);
  put(out, "virtualMemoryBytes", has.virtual_memory_bytes());
  put(out, "networkBitsPerSecond", has.network_bits_per_second);
  for (const Resource& resource : has.resources) {
    Json& item = out["resources"].emplace_back(Json{{"kind", resource.kind}, {"count", resource.count}});
    put(item, "model", unless_empty(resource.model));
    put(item, "memoryBytes", resource.memory_bytes);
  }
  if (node.node_count) {
    const auto names = words(node.name, ",");
    out["nodeCount"] = *node.node_count;
    out["hostlist"] = compress_hostlist({names.begin(), names.end()});
  }
  if (node.status) out["status"] = status_json(*node.status);
  if (node.history) out["history"] = history_json(*node.history);
  if (node.group_status) {
    out["status"] = totals_json(node.group_status->totals);
    out["status"]["nodesMeasured"] = node.group_status->nodes_measured;
  }
  return out;
}

Json partitions_json(const std::vector<Partition>& partitions) {
  Json all = Json::array();
  for (const Partition& partition : partitions) {
    Json& out = all.emplace_back(Json{{"name", partition.name},
                                      {"state", name_of(partition.state)},
                                      {"isDefault", partition.is_default},
                                      {"open", partition.open_to_caller}});
    put(out, "hostlist", unless_empty(partition.hostlist));
    for_each_row(partition_figures,
                 [&](const auto& row) { put(out, row.name, partition.figures.*row.value); });
  }
  return all;
}

void add_scheduler(Json& out, const std::optional<SchedulerContact>& scheduler) {
  if (!scheduler) return;
  out["scheduler"]["reachable"] = scheduler->reachable;
  put_time(out["scheduler"], "polledAt", scheduler->polled_at);
  put(out["scheduler"], "ageSeconds", scheduler->age_seconds);
}

Json with_service_state(Json out, const Attributes& attributes) {
  out["accepting"] = attributes.accepting;
  add_scheduler(out, attributes.scheduler);
  return out;
}

std::string opening(Json out, const Attributes& attributes, const std::string& list) {
  std::string text = json_text(with_service_state(std::move(out), attributes));
  text.pop_back();
  return text + ",\"" + list + "\":[";
}

void append_json_value(std::string& text, const std::string& value) {
  if (is_plain_ascii(value) && std::ranges::none_of(value, [](char c) { return c == '"' || c == '\\'; })) {
    text.append("\"").append(value).append("\"");
  } else {
    text += json_text(value);
  }
}
void append_json_value(std::string& text, bool value) { text += value ? "true" : "false"; }
void append_json_value(std::string& text, std::integral auto value) { append_number(text, value); }

// A whole one keeps its point, so that a reader takes it for the same type.
void append_json_fraction(std::string& text, double number) {
  const size_t start = text.size();
  fmt::format_to(std::back_inserter(text), "{}", number);
  if (text.find_first_of(".e", start) == std::string::npos) text += ".0";
}

Json fields_json(const Activity& activity) {
  Json out{{"id", activity.id}};
  for_each_public_field([&](const auto& field) { put(out, field.name, public_value(field.of(activity))); });
  return out;
}

}  // namespace

std::string activity_json(const Activity& activity, const std::string& foreign_id) {
  Json out = fields_json(activity);
  if (!foreign_id.empty()) out["id"] = foreign_id;
  return json_text(out);
}

std::string activity_json(const Activity& activity, const JobWaste& waste) {
  Json out = fields_json(activity);
  out["waste"] = waste_json(waste);
  return json_text(out);
}

Json lone_activity_json(const Activity& activity, const std::optional<SchedulerContact>& scheduler) {
  Json out = fields_json(activity);
  add_scheduler(out, scheduler);
  return out;
}

std::string node_json(const NodeView& node) { return json_text(view_json(node)); }

void append_activity_json(std::string& text, const Activity& activity) {
  text += "{\"id\":";
  append_number(text, activity.id);
  for_each_public_field([&](const auto& field) {
    const auto value = public_value(field.of(activity));
    if (!value) return;
    text.append(",\"").append(field.name).append("\":");
    append_json_value(text, *value);
  });
  text += '}';
}

NodeStencils::Form node_json_form() { return {node_json, append_json_fraction}; }

Json verdict_json(const Verdict& verdict) {
  Json out{{"when", name_of(verdict.when)}, {"failed", Json::array()}};
  for (const FailedConstraint& failure : verdict.failures) {
    Json& item = out["failed"].emplace_back(Json{
        {"constraint", name_of(failure.constraint)}, {"nodes", failure.nodes}, {"lasting", failure.lasting}});
    put(item, "resource", unless_empty(clean_text(failure.resource)));
  }
  return out;
}

std::string partitions_answer_json(const Attributes& attributes) {
  const Json partitions = partitions_json(attributes.partitions.value_or(std::vector<Partition>{}));
  return json_text(with_service_state({{"partitions", partitions}}, attributes)) + "\n";
}

std::string activities_json_opening(const Attributes& attributes) {
  Json out{{"totalActivities", attributes.total_activities}};
  put(out, "matchedActivities", attributes.matched_activities);
  put(out, "nextCursor", attributes.next_cursor);
  put(out, "changeCursor", attributes.change_cursor);
  return opening(std::move(out), attributes, "activities");
}

std::string nodes_json_opening(const Attributes& attributes) {
  Json out{{"totalNodes", attributes.total_nodes}, {"cluster", view_json(attributes.cluster)}};
  put(out, "matchedNodes", attributes.matched_nodes);
  put_time(out, "at", attributes.at);
  if (attributes.awaits_reports) out["awaitsReports"] = true;
  if (attributes.verdict) out["verdict"] = verdict_json(*attributes.verdict);
  if (attributes.partitions) out["partitions"] = partitions_json(*attributes.partitions);
  return opening(std::move(out), attributes, "nodes");
}

}  // namespace besd
