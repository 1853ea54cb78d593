#include "client/listing.h"

#include "client/requests.h"
#include "common/json.h"
#include "service/formats/wire/convert.h"
#include "service/model/activity/activity_fields.h"

namespace besd {

namespace {

constexpr unsigned largest_page = 20'000;

// The reverse of public_value, for each type of field.
void read_field(const Json& value, std::string& field) { value.get_to(field); }
void read_field(const Json& value, bool& field) { value.get_to(field); }
void read_field(const Json& value, State& field) { field = state_named(value); }
void read_field(const Json& value, std::optional<Time>& field) {
  field = parse_time(value.get_ref<const std::string&>());
}
void read_field(const Json& value, Time& field) {
  field = parse_time(value.get_ref<const std::string&>()).value_or(Time());
}
void read_field(const Json& value, std::optional<Duration>& field) {
  field = from_seconds(value.get<std::int64_t>());
}
// A listing does not give an owner's kind. Every kind but "account" shows the name.
void read_field(const Json& value, Owner& field) { field = {Owner::Kind::login, value}; }
void read_field(const Json& value, Phase& field) {
  for (const Phase phase : {Phase::staging_in, Phase::executing, Phase::staging_out}) {
    if (value.get_ref<const std::string&>() == sub_state_of(phase)) field = phase;
  }
}
template <class Value>
void read_field(const Json& value, std::optional<Value>& field) {
  field = value.get<Value>();
}

template <class Field>
void read_member(const Json& object, std::string_view name, Field& field) {
  if (const auto found = object.find(name); found != object.end()) read_field(*found, field);
}

Activity activity_in(const Json& item) {
  Activity activity{.id = item.at("id")};
  for_each_public_field([&](const auto& field) { read_member(item, field.name, field.of(activity)); });
  if (activity.has_ended()) activity.phase = Phase::ended;
  return activity;
}

JobWaste waste_in(const Json& item) {
  JobWaste waste{.size = item.at("size")};
  for (const Json& name : item.at("kinds")) waste.kinds |= waste_named(name.get<std::string>()).value_or(0);
  for_each_row(use_figures,
               [&](const auto& figure) { read_member(item, figure.name, waste.figures.*figure.value); });
  return waste;
}

// A later page adds its activities, and moves the cursors.
void add_page(RemoteService& service, const std::string& terms, Listing& listing) {
  const Json page = Json::parse(service.activities_in_json(terms));
  listing.accepting = page.at("accepting");
  listing.total_activities = page.at("totalActivities");
  listing.next_cursor.reset();
  read_member(page, "nextCursor", listing.next_cursor);
  read_member(page, "changeCursor", listing.change_cursor);
  read_member(page, "matchedActivities", listing.matched_activities);
  if (const auto scheduler = page.find("scheduler"); scheduler != page.end()) {
    listing.scheduler = {.reachable = scheduler->at("reachable")};
    read_member(*scheduler, "polledAt", listing.scheduler->polled_at);
    read_member(*scheduler, "ageSeconds", listing.scheduler->age_seconds);
  }
  service.note_scheduler(listing.scheduler);
  const Json& items = page.at("activities");
  if (listing.activities.empty()) listing.activities.reserve(items.size());
  for (const Json& item : items) {
    const Activity& activity = listing.activities.emplace_back(activity_in(item));
    if (item.contains("waste")) listing.wastes[activity.id] = waste_in(item["waste"]);
  }
}

}  // namespace

Strings Listing::ids() const {
  Strings all;
  all.reserve(activities.size());
  for (const Activity& activity : activities) all.push_back(std::to_string(activity.id));
  return all;
}

Listing find_page(RemoteService& service, const std::string& terms, unsigned limit) {
  Listing listing;
  add_page(service, terms + filter_term("limit", std::to_string(limit)), listing);
  return listing;
}

Listing find_all(RemoteService& service, const std::string& terms, const std::string& after) {
  Listing all;
  all.next_cursor = unless_empty(after);
  do {
    const std::string start = all.next_cursor ? filter_term("after", *all.next_cursor) : "";
    add_page(service, terms + filter_term("limit", std::to_string(largest_page)) + start, all);
  } while (all.next_cursor);
  all.matched_activities = all.activities.size();
  return all;
}

}  // namespace besd
