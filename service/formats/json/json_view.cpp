#include "service/formats/json/json_view.h"

#include "service/formats/json/object_writer.h"
#include "service/formats/json/use_json.h"
#include "service/model/activity/activity_fields.h"

namespace besd {

namespace {

void put_time(Json& object, const char* key, std::optional<Time> time) {
  if (time) object[key] = format_time(*time);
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

void append_activity_json(std::string& text, const Activity& activity) {
  ObjectWriter out(text);
  out.add("id", activity.id);
  for_each_public_field([&](const auto& field) { out.add(field.name, public_value(field.of(activity))); });
}

Json verdict_json(const Verdict& verdict) {
  Json out{{"when", name_of(verdict.when)}, {"failed", Json::array()}};
  for (const FailedConstraint& failure : verdict.failures) {
    Json& item = out["failed"].emplace_back(Json{
        {"constraint", name_of(failure.constraint)}, {"nodes", failure.nodes}, {"lasting", failure.lasting}});
    put(item, "resource", unless_empty(clean_text(failure.resource)));
  }
  if (!verdict.wait) return out;
  out["expectedWaitSeconds"] = verdict.wait->likely;
  out["expectedWaitLowSeconds"] = verdict.wait->low;
  out["expectedWaitHighSeconds"] = verdict.wait->high;
  return out;
}

Json preview_json(const Preview& preview) {
  Json out{{"storedContents", preview.stored_contents}, {"storedData", preview.stored_data}};
  if (preview.verdict) out["verdict"] = verdict_json(*preview.verdict);
  put(out, "load", preview.load);
  put(out, "whyNever", unless_empty(clean_text(preview.why_never)));
  if (!preview.waits_for.empty()) out["waitsFor"] = preview.waits_for;
  if (preview.is_array) out["isArray"] = true;
  add_scheduler(out, preview.scheduler);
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
  Json out{{"totalNodes", attributes.total_nodes}};
  put(out, "matchedNodes", attributes.matched_nodes);
  put_time(out, "at", attributes.at);
  if (attributes.awaits_reports) out["awaitsReports"] = true;
  if (attributes.verdict) out["verdict"] = verdict_json(*attributes.verdict);
  if (attributes.partitions) out["partitions"] = partitions_json(*attributes.partitions);
  return R"({"cluster":)" + node_json(attributes.cluster) + "," +
         opening(std::move(out), attributes, "nodes").substr(1);
}

}  // namespace besd
