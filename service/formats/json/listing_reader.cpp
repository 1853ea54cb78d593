#include "service/formats/json/listing_reader.h"

#include "common/failure.h"
#include "common/json.h"
#include "service/model/activity/activity_fields.h"
#include "service/model/use/advice.h"

namespace besd {

namespace {

// The reverse of public_value, for each type of field.
void read_public(const Json& value, std::string& field) { value.get_to(field); }
void read_public(const Json& value, bool& field) { value.get_to(field); }
void read_public(const Json& value, State& field) {
  const auto state = from_name<State>(value.get_ref<const std::string&>());
  if (!state) fail("the service gave the unknown state {}", json_text(value));
  field = *state;
}
void read_public(const Json& value, std::optional<Time>& field) {
  field = parse_time(value.get_ref<const std::string&>());
}
void read_public(const Json& value, Time& field) {
  field = parse_time(value.get_ref<const std::string&>()).value_or(Time());
}
void read_public(const Json& value, std::optional<Duration>& field) {
  field = from_seconds(value.get<std::int64_t>());
}
// A listing does not give an owner's kind. Every kind but "account" shows the name.
void read_public(const Json& value, Owner& field) { field = {Owner::Kind::login, value}; }
void read_public(const Json& value, Phase& field) {
  for (const Phase phase : {Phase::staging_in, Phase::executing, Phase::staging_out}) {
    if (value.get_ref<const std::string&>() == sub_state_of(phase)) field = phase;
  }
}
template <class Value>
void read_public(const Json& value, std::optional<Value>& field) {
  field = value.get<Value>();
}

void read_waste_member(std::string_view name, const Json& value, JobWaste& waste) {
  if (name == "size") value.get_to(waste.size);
  if (name == "kinds") waste.kinds |= waste_named(value.get<std::string>()).value_or(0);
  for_each_row(use_figures, [&](const auto& figure) {
    if (name == figure.name) read_public(value, waste.figures.*figure.value);
  });
}

void read_activity_member(const std::string& name, const Json& value, Activity& activity) {
  if (name == "id") value.get_to(activity.id);
  for_each_public_field([&](const auto& field) {
    if (name[0] == field.name[0] && name == field.name) read_public(value, field.of(activity));
  });
  if (activity.has_ended()) activity.phase = Phase::ended;
}

void read_page_member(std::string_view name, const Json& value, Listing& listing) {
  if (name == "accepting") value.get_to(listing.accepting);
  if (name == "totalActivities") value.get_to(listing.total_activities);
  if (name == "matchedActivities") read_public(value, listing.matched_activities);
  if (name == "nextCursor") read_public(value, listing.next_cursor);
  if (name == "changeCursor") read_public(value, listing.change_cursor);
  if (name == "scheduler") listing.scheduler.emplace();
  if (name == "activities") listing.activities.emplace_back();
}

void read_scheduler_member(std::string_view name, const Json& value, SchedulerContact& scheduler) {
  if (name == "reachable") value.get_to(scheduler.reachable);
  if (name == "polledAt") read_public(value, scheduler.polled_at);
  if (name == "ageSeconds") read_public(value, scheduler.age_seconds);
}

}  // namespace

Strings Listing::ids() const {
  Strings all;
  all.reserve(activities.size());
  for (const Activity& activity : activities) all.push_back(std::to_string(activity.id));
  return all;
}

void Listing::add_page(std::string_view json) {
  next_cursor.reset();
  constexpr size_t shortest_usual_item = 128;
  if (activities.empty()) activities.reserve(json.size() / shortest_usual_item);
  // An activity's id comes before its waste.
  walk_json(json, [this](const Strings& path, const Json& value) {
    if (path.empty()) return;
    if (path.size() == 1) return read_page_member(path[0], value, *this);
    const std::string_view part = path[0];
    if (part == "scheduler") return read_scheduler_member(path[1], value, *scheduler);
    if (part != "activities") return;
    if (path.size() == 2) return read_activity_member(path[1], value, activities.back());
    if (path[1] == "waste") read_waste_member(path[2], value, wastes[activities.back().id]);
  });
}

}  // namespace besd
