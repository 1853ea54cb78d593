#include "service/formats/json/json_view.h"

#include "common/json.h"
#include "dynattrs/model/hostlist.h"

namespace besd {

namespace {

void put_time(Json& object, const char* key, std::optional<Time> time) {
  if (time) object[key] = format_time(*time);
}

Json totals_json(const Totals& totals) {
  Json out{{"resources", Json::array()}};
  put(out, "processorsConfigured", totals.processors_configured);
  put(out, "processorsAllocated", totals.processors_allocated);
  put(out, "processorsAvailable", totals.processors_available);
  put(out, "processorsBusy", totals.processors_busy);
  put(out, "processorUtilization", totals.processor_utilization);
  put(out, "loadAverage", totals.load_average);
  put(out, "memoryConfigured", totals.memory_configured);
  put(out, "memoryAllocated", totals.memory_allocated);
  put(out, "memoryUnallocated", totals.memory_unallocated);
  put(out, "memoryUsed", totals.memory_used);
  put(out, "memoryFree", totals.memory_free);
  if (totals.memory_free && totals.memory_free_source)
    out["memoryFreeSource"] = name_of(*totals.memory_free_source);
  put(out, "swapFree", totals.swap_free);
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
  out["activities"] = status.activities;
  for (const ProcessorUse& use : status.processors.value_or(std::vector<ProcessorUse>{})) {
    out["processors"].push_back({{"number", use.number}, {"utilization", round_measure(use.utilization)}});
  }
  return out;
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
  if (node.group_status) {
    out["status"] = totals_json(node.group_status->totals);
    out["status"]["nodesMeasured"] = node.group_status->nodes_measured;
  }
  return out;
}

std::string opening(Json out, const Attributes& attributes, const std::string& list) {
  out["accepting"] = attributes.accepting;
  if (attributes.scheduler) {
    out["scheduler"]["reachable"] = attributes.scheduler->reachable;
    put_time(out["scheduler"], "polledAt", attributes.scheduler->polled_at);
    put(out["scheduler"], "ageSeconds", attributes.scheduler->age_seconds);
  }
  std::string text = json_text(out);
  text.pop_back();
  return text + ",\"" + list + "\":[";
}

}  // namespace

std::string activity_json(const Activity& activity, const std::string& foreign_id) {
  Json out{{"id", foreign_id.empty() ? Json(activity.id) : Json(foreign_id)},
           {"state", name_of(activity.state)}};
  put(out, "userName", unless_empty(activity.account));
  put(out, "owner", activity.owner.shown());
  put(out, "name", unless_empty(activity.name));
  put(out, "project", unless_empty(activity.project));
  if (activity.submitted != 0) put_time(out, "submitted", activity.submitted);
  put_time(out, "started", activity.started);
  put_time(out, "ended", activity.ended);
  put(out, "exitCode", activity.exit_code);
  put(out, "reason", unless_empty(activity.reason.code));
  put(out, "reasonText", unless_empty(activity.reason.text));
  put(out, "subState", activity.sub_state());
  put(out, "nodes", unless_empty(activity.nodes));
  put(out, "localId", unless_empty(activity.local_id));
  return json_text(out);
}

std::string node_json(const NodeView& node) { return json_text(view_json(node)); }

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
  if (attributes.verdict) {
    out["verdict"] = {{"when", name_of(attributes.verdict->when)}, {"failed", Json::array()}};
    for (const FailedConstraint& failure : attributes.verdict->failures) {
      out["verdict"]["failed"].push_back({{"constraint", name_of(failure.constraint)},
                                          {"nodes", failure.nodes},
                                          {"lasting", failure.lasting}});
    }
  }
  return opening(std::move(out), attributes, "nodes");
}

}  // namespace besd
