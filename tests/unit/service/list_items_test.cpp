// The quick ways of writing and reading long lists, held to gSOAP and to the JSON library.
#include "service/formats/wire/list_items.h"

#include <rapidcheck.h>

#include "service/formats/json/json_view.h"
#include "service/formats/xml/document.h"
#include "service/model/activity/activity_fields.h"
#include "tests/unit/support/random_nodes.h"
#include "tests/unit/support/unit.h"

namespace {

constexpr const char* address = "https://head:8443/bes";

void check_stencils_of(const NodeStencils::Form& form) {
  // One for all runs, so that most nodes meet a stencil that was cut for another.
  NodeStencils stencils(form);
  CHECK(rc::check([&] {
    NodeCache cache(10ms);
    for (SteadyTime now; now < SteadyTime(20ms); now += 1ms) change_a_node(cache, now);
    const NodeQuery query{.status = below(4) > 0};
    const auto nodes = cache.snapshot();
    for (const auto& node : *nodes) {
      const NodeView view = view_of(*node, query, SteadyTime(20ms));
      std::string text;
      stencils.append(text, view, node->hardware_class);
      RC_ASSERT(text == form.write(view));
    }
  }));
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

TEST(a_stencil_gives_the_text_that_gsoap_gives) { check_stencils_of(node_xml_form()); }

TEST(a_stencil_gives_the_text_that_the_json_library_gives) { check_stencils_of(node_json_form()); }

TEST(like_nodes_need_the_real_writer_only_once) {
  int writings = 0;
  NodeStencils::Form form = node_json_form();
  form.write = [&](const NodeView& node) {
    ++writings;
    return node_json(node);
  };
  NodeStencils stencils(form);
  std::string text;
  for (Count i = 0; i < 50; ++i) stencils.append(text, {"n" + std::to_string(i), {.memory_bytes = i}}, 1);
  CHECK(writings == 1);
  CHECK_HAS(text, "n49");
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

TEST(the_client_reads_a_listing_as_gsoap_reads_it) {
  CHECK(rc::check([] {
    const Activity activity = random_activity();
    SoapContext context;
    WireReference* reference = reference_to_wire(context, address, std::to_string(activity.id));
    reference->Metadata = summary_to_wire(context, activity);
    std::string reply = listing_of(activity);
    const auto taken = ReferenceText::take_from(reply).value();
    RC_ASSERT(reply == "<before/><after/>");
    RC_ASSERT(taken.size() == 1U);
    RC_ASSERT(activity_json(taken[0]) == activity_json(summary_from_wire(*reference)));
  }));
}

TEST(a_listing_in_any_other_spelling_is_left_for_gsoap) {
  const std::string usual = listing_of({.id = 7, .account = "ann", .name = "x"});
  for (const auto& [part, other] : std::map<std::string, std::string>{{"name=\"x\"", "name='x'"},
                                                                      {"\"x\"", "\"x&amp;\""},
                                                                      {"\"ann\"", "\"&#233;\""},
                                                                      {" name=", " later=\"1\" name="},
                                                                      {"<after/>", " " + usual}}) {
    const std::string changed = replace_all(usual, part, other);
    CHECK(changed != usual);
    std::string reply = changed;
    CHECK(!ReferenceText::take_from(reply));
    CHECK_TEXT(reply, changed);
  }
}
