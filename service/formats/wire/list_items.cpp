#include "service/formats/wire/list_items.h"

#include <fmt/ranges.h>

#include "common/failure.h"
#include "service/formats/xml/document.h"
#include "service/model/activity/activity_fields.h"

namespace besd {

namespace {

constexpr const char* reference_tag = "bes:ActivityReference";

SoapContext& specimen_context() {
  thread_local SoapContext context;
  context.reset();
  return context;
}

void append_value(std::string& text, const std::string& value) { append_xml_escaped(text, value); }
void append_value(std::string& text, bool value) { text += value ? "true" : "false"; }
void append_value(std::string& text, std::integral auto value) { append_number(text, value); }
void append_value(std::string& text, Time value) { append_time(text, value); }
void append_value(std::string& text, double value) {
  // Most values have a short exact form, which is far quicker to find. gSOAP's context rounds to 15 digits.
  const size_t start = text.size();
  append_number(text, value);
  if (text.size() - start <= 15) return;
  text.resize(start);
  append_number(text, value, std::chars_format::general, 15);
}

// An unknown value writes nothing, here and in append_element.
template <class Value>
void append_attribute(std::string& text, std::string_view name, const std::optional<Value>& value) {
  if (!value) return;
  append_all(text, " ", name, "=\"");
  append_value(text, *value);
  text += '"';
}

template <class Value>
void append_element(std::string& text, std::string_view tag, const std::optional<Value>& value) {
  if (!value) return;
  append_all(text, "<", tag, ">");
  append_value(text, *value);
  append_all(text, "</", tag, ">");
}

void append_platform(std::string& text, const Inventory& has) {
  if (!has.os.empty() || !has.os_version.empty()) {
    text += "<bes:OperatingSystem>";
    if (!has.os.empty()) {
      text += "<jsdl:OperatingSystemType>";
      append_element<std::string>(text, "jsdl:OperatingSystemName", jsdl_os(has.os));
      text += "</jsdl:OperatingSystemType>";
    }
    append_element(text, "jsdl:OperatingSystemVersion", unless_empty(has.os_version));
    text += "</bes:OperatingSystem>";
  }
  if (has.architecture.empty()) return;
  text += "<bes:CPUArchitecture>";
  append_element<std::string>(text, "jsdl:CPUArchitectureName", jsdl_architecture(has.architecture));
  text += "</bes:CPUArchitecture>";
}

void append_inventory(std::string& text, const Inventory& has) {
  append_platform(text, has);
  append_element(text, "bes:CPUCount", has.processors);
  append_element(text, "bes:CPUSpeed", has.processor_hz);
  append_element(text, "bes:PhysicalMemory", has.memory_bytes);
  append_element(text, "bes:VirtualMemory", has.virtual_memory_bytes());
  for (const std::string& trait : has.traits) append_element(text, "besd:Trait", std::optional(trait));
  for (const Resource& resource : has.resources) {
    text += "<besd:Resource";
    append_attribute(text, "kind", std::optional(resource.kind));
    append_attribute(text, "model", unless_empty(resource.model));
    append_attribute(text, "memory", resource.memory_bytes);
    text += fmt::format(">{}</besd:Resource>", resource.count);
  }
  append_element(text, "besd:NetworkBandwidth", has.network_bits_per_second);
}

void append_totals(std::string& text, const Totals& totals) {
  for_each_row(node_metrics, [&](const auto& metric) {
    const auto& value = totals.*metric.total;
    if (!value) return;
    append_all(text, "<hpcp-af:NodeTotal", metric.element);
    const bool is_free_memory = static_cast<const void*>(&value) == &totals.memory_free;
    if (is_free_memory && totals.memory_free_source)
      append_attribute<std::string>(text, "source", name_of(*totals.memory_free_source));
    text += '>';
    append_value(text, *value);
    append_all(text, "</hpcp-af:NodeTotal", metric.element, ">");
  });
  for (const ResourceTotals& resource : totals.resources) {
    text += "<hpcp-af:NodeTotalResource";
    append_attribute(text, "kind", std::optional(resource.kind));
    append_attribute(text, "model", unless_empty(resource.model));
    append_attribute(text, "configured", std::optional(resource.configured));
    append_attribute(text, "allocated", resource.allocated);
    append_attribute(text, "available", resource.available);
    append_attribute(text, "utilization", resource.utilization);
    append_attribute(text, "memoryUsed", resource.memory_used);
    append_attribute(text, "measured", resource.measured);
    append_attribute(text, "busy", resource.busy);
    append_attribute(text, "nodesMeasured", resource.nodes_measured);
    text += "/>";
  }
}

void append_status(std::string& text, const NodeStatus& status) {
  text += "<hpcp-af:NodeStatus";
  if (status.state) append_attribute<std::string>(text, "state", name_of(*status.state));
  append_attribute(text, "reason", unless_empty(status.reason.text));
  append_attribute(text, "reasonBy", unless_empty(status.reason.by));
  append_attribute(text, "reasonSince", status.reason.since);
  if (!status.idle_gpu_activities.empty())
    text += fmt::format(R"( idleGpuActivities="{}")", fmt::join(status.idle_gpu_activities, " "));
  append_attribute(text, "sampledAt", status.sampled_at);
  append_attribute(text, "stale", std::optional(status.stale));
  append_attribute(text, "odd", unless_empty(join(names_in(status.oddities), " ")));
  text += '>';
  append_totals(text, status.totals);
  for (const ActivityId id : status.activities) append_element(text, "hpcp-af:Activity", std::optional(id));
  text += "</hpcp-af:NodeStatus>";
}

}  // namespace

std::string take_through(std::string& text, std::string_view marker) {
  const size_t start = text.find(marker);
  if (start == std::string::npos) fail("gSOAP did not write {}, so the lists have no place", marker);
  const size_t end = start + marker.size();
  std::string head = text.substr(0, end);
  text.erase(0, end);
  return head;
}

void append_node_xml(std::string& text, const NodeView& node) {
  constexpr const char* type = "bes:BasicResourceAttributesDocumentType";
  const bool has_processors = node.status && node.status->processors;
  // Answers with these parts are short or rare.
  if (node.node_count || node.group_status || node.history || has_processors) {
    SoapContext& context = specimen_context();
    text += context.fragment(*node_to_wire(context, node), "bes:ContainedResource", type);
    return;
  }
  append_all(text, "<bes:ContainedResource xsi:type=\"", type, "\">");
  append_element(text, "bes:ResourceName", std::optional(node.name));
  append_inventory(text, node.description);
  if (node.status) append_status(text, *node.status);
  text += "</bes:ContainedResource>";
}

ReferenceText::ReferenceText(const std::string& address) : address_(address) {
  SoapContext& context = specimen_context();
  WireReference* specimen = reference_to_wire(context, address, "?");
  after_bare_id_ = context.fragment(*specimen, reference_tag);
  before_id_ = take_through(after_bare_id_, "<besd:ActivityId>");
  after_bare_id_.erase(0, 1);

  specimen->Metadata = summary_to_wire(context, Activity{});
  after_attributes_ = context.fragment(*specimen, reference_tag).substr(before_id_.size() + 1);
  before_attributes_ = take_through(after_attributes_, "<besd:Summary");
  after_attributes_.erase(0, after_attributes_.rfind('"') + 1);
}

void ReferenceText::append_bare(std::string& text, ActivityId id) const {
  text += before_id_;
  append_number(text, id);
  text += after_bare_id_;
}

void ReferenceText::append(std::string& text, const Activity& activity) const {
  text += before_id_;
  append_number(text, activity.id);
  text += before_attributes_;
  for_each_public_field([&](const auto& field) {
    const auto value = public_value(field.of(activity));
    // The schema requires the attributes that are not optional in gSOAP's type.
    constexpr bool is_required =
        std::is_same_v<decltype(field.in_summary(std::declval<besd__SummaryType&>())), std::string&>;
    if (!value && !is_required) return;
    append_all(text, " ", field.name, "=\"");
    if (value) append_value(text, *value);
    text += '"';
  });
  text += after_attributes_;
}

void ReferenceText::append(std::string& text, const Activity& activity, const JobWaste& waste) const {
  SoapContext& context = specimen_context();
  WireReference* reference = reference_to_wire(context, address_, std::to_string(activity.id));
  reference->Metadata = summary_to_wire(context, activity);
  reference->Metadata->besd__Waste = waste_to_wire(context, waste);
  text += context.fragment(*reference, reference_tag);
}

}  // namespace besd
