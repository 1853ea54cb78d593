// The quick ways of writing long lists, held to gSOAP and to the JSON library.
#include "service/formats/wire/list_items.h"

#include <fmt/format.h>
#include <rapidcheck.h>

#include "service/formats/json/json_view.h"
#include "service/formats/xml/document.h"
#include "service/model/activity/activity_fields.h"
#include "tests/unit/support/random_nodes.h"
#include "tests/unit/support/unit.h"

namespace {

constexpr const char* address = "https://head:8443/bes";

std::vector<NodeView> random_views() {
  NodeCache cache(10ms);
  for (SteadyTime now; now < SteadyTime(20ms); now += 1ms) change_a_node(cache, now);
  const NodeQuery query{.status = below(4) > 0};
  const auto nodes = cache.snapshot();
  std::vector<NodeView> views;
  for (const auto& node : *nodes) views.push_back(view_of(*node, query, SteadyTime(20ms)));
  return views;
}

// gSOAP reads the text, so that spellings which mean the same do not count. It skips an element that is out
// of place, and the node then differs.
NodeView node_read_by_gsoap(const std::string& text) {
  SoapContext context;
  std::string declared = text;
  for (const Namespace* space = context.get()->namespaces; space->id != nullptr; ++space)
    declared.insert(declared.find(' '), fmt::format(R"( xmlns:{}="{}")", space->id, space->ns));
  context.set_input(declared);
  soap_begin_recv(context.get());
  auto* wire = context.make<WireNode>();
  const bool is_read = wire->soap_get(context.get(), "bes:ContainedResource", nullptr) != nullptr;
  RC_ASSERT(is_read);
  return node_from_wire(*wire);
}

Strings tags_in(const std::string& text) {
  Strings tags;
  for (const auto part : words(text, "<")) {
    if (!part.starts_with('/')) tags.emplace_back(part.substr(0, part.find_first_of(" />")));
  }
  return tags;
}

Activity random_activity() {
  Activity activity{.id = static_cast<ActivityId>(1 + below(1000))};
  activity.owner = {Owner::Kind::login, "ann" + clean_text(*rc::gen::arbitrary<std::string>())};
  activity.account = "ann";
  activity.name = *rc::gen::arbitrary<std::string>();
  activity.submitted = from_unix_seconds(1'700'000'000);
  activity.state = static_cast<State>(below(5));
  activity.held = below(2) > 0;
  if (below(2) > 0) activity.reason.text = "a\t\"b\" <c> & 'd'\r\n&#60; é";
  if (below(2) > 0) activity.exit_code = static_cast<int>(below(256));
  if (below(2) > 0) activity.requested.memory_bytes = below(Count{1} << 50);
  if (below(2) > 0) activity.requested.wall_time = 90s;
  if (below(2) > 0) activity.started = activity.submitted + 5s;
  return activity;
}

// Attributes may differ in their order and in how they are escaped.
std::map<std::string, std::string> summary_in(const std::string& reference) {
  const XmlDocument document("<a xmlns:bes='b' xmlns:wsa='w' xmlns:besd='d'>" + reference + "</a>");
  const XmlElement summary = document.root().child("ActivityReference").child("Metadata").child("Summary");
  std::map<std::string, std::string> values;
  for_each_public_field([&](const auto& field) {
    if (const auto value = summary.attribute(field.name)) values[field.name] = *value;
  });
  return values;
}

std::string listing_of(const Activity& activity) {
  std::string text = "<before/>";
  ReferenceText(address).append(text, activity);
  return text + "<after/>";
}

}  // namespace

TEST(a_listed_node_says_what_gsoap_says) {
  CHECK(rc::check([] {
    for (const NodeView& node : random_views()) {
      SoapContext context;
      const std::string expected = context.fragment(*node_to_wire(context, node), "bes:ContainedResource",
                                                    "bes:BasicResourceAttributesDocumentType");
      std::string text;
      append_node_xml(text, node);
      RC_ASSERT(tags_in(text) == tags_in(expected));
      RC_ASSERT(node_json(node_read_by_gsoap(text)) == node_json(node_read_by_gsoap(expected)));
    }
  }));
}

TEST(a_node_in_json_has_every_metric_that_is_known) {
  CHECK(rc::check([] {
    for (const NodeView& node : random_views()) {
      const Json read = Json::parse(node_json(node));
      RC_ASSERT(read.at("name") == node.name);
      RC_ASSERT(read.at("traits") == Json(node.description.traits));
      RC_ASSERT(read.contains("status") == node.status.has_value());
      if (!node.status) continue;
      RC_ASSERT(read["status"].value("reason", "") == node.status->reason.text);
      for_each_row(node_metrics, [&](const auto& metric) {
        RC_ASSERT(read["status"].value(metric.json_key, Json()) == Json(node.status->totals.*metric.total));
      });
    }
  }));
}

TEST(a_listed_activity_says_what_gsoap_and_the_json_library_say) {
  CHECK(rc::check([] {
    const Activity activity = random_activity();
    SoapContext context;
    WireReference* reference = reference_to_wire(context, address, std::to_string(activity.id));
    std::string bare;
    ReferenceText(address).append_bare(bare, activity.id);
    RC_ASSERT(bare == context.fragment(*reference, "bes:ActivityReference"));

    reference->Metadata = summary_to_wire(context, activity);
    const auto expected = summary_in(context.fragment(*reference, "bes:ActivityReference"));
    RC_ASSERT(expected.at("userName") == "ann");
    RC_ASSERT(summary_in(listing_of(activity)) == expected);

    std::string json;
    append_activity_json(json, activity);
    RC_ASSERT(Json::parse(json) == Json::parse(activity_json(activity)));
  }));
}
