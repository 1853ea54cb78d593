// These commands inspect, cancel and change activities.
#include <iostream>

#include "client/clusters/questions.h"
#include "client/commands.h"
#include "client/elements.h"
#include "client/last_words.h"
#include "client/output.h"
#include "client/slurm_ids.h"
#include "common/failure.h"
#include "common/json.h"
#include "service/model/activity/array_indexes.h"
#include "service/model/activity/lifecycle.h"

namespace besd {

namespace {

// `listing` is filled with the summaries of the ids that are besd's. An id that the listing lacks is asked
// for by itself, which also says why the id is refused.
std::vector<Item<Activity>> look_up(RemoteService& service, const Strings& ids, Listing& listing) {
  Strings numbers;
  std::ranges::copy_if(ids, std::back_inserter(numbers),
                       [](const std::string& id) { return parse_number<ActivityId>(id) > 0; });
  if (!numbers.empty()) listing = find_all(service, id_terms(numbers));
  const auto listed = [&](const std::string& text) -> const Activity* {
    const ActivityId id = parse_number<ActivityId>(text).value_or(0);
    const auto found = std::ranges::lower_bound(listing.activities, id, {}, &Activity::id);
    return found != listing.activities.end() && found->id == id ? &*found : nullptr;
  };
  Strings unlisted;
  std::ranges::remove_copy_if(ids, std::back_inserter(unlisted), listed);
  const std::vector<Item<Activity>> statuses = service.statuses(unlisted);
  auto next_status = statuses.begin();
  std::vector<Item<Activity>> items;
  for (const auto& id : ids) {
    const Activity* activity = listed(id);
    items.push_back(activity != nullptr ? Item<Activity>(*activity) : *next_status++);
  }
  return items;
}

// besd's ids are JSON numbers, which allow no leading zeros. Another service's ids are text.
Json id_json(const std::string& id) {
  if (!parse_number<ActivityId>(id)) return id;
  return parse_json(id.substr(id.find_first_not_of('0')));
}

// Such as "17 held". If a filter has chosen many, one line such as "18-217 held" has all with one outcome.
std::string outcomes_text(const RemoteService& service,
                          const std::vector<std::pair<std::string, const char*>>& outcomes,
                          bool is_by_filter) {
  std::string text;
  if (!is_by_filter || outcomes.size() <= most_element_lines) {
    for (const auto& [id, outcome] : outcomes)
      text += fmt::format("{} {}\n", printable(service.shown_id(id)), outcome);
    return text;
  }
  std::map<std::string, std::vector<std::int64_t>> by_outcome;
  for (const auto& [id, outcome] : outcomes)
    by_outcome[outcome].push_back(parse_number<ActivityId>(id).value_or(0));
  for (const auto& [outcome, ids] : by_outcome)
    text += fmt::format("{} {}\n", printable(service.shown_id(spell_indexes(ids))), outcome);
  return text;
}

// Cancelling an array would also cancel the elements that do not match.
Strings ids_to_cancel(RemoteService& service, ActivitySelection selection, Strings& notes) {
  if (selection.states.empty()) selection.states = {"Pending", "Running"};
  const Listing matches = find_all(service, activity_terms(selection));
  Strings ids;
  for (const Activity& activity : matches.activities) {
    if (!activity.has_ended() && !activity.is_array() && !activity.withdrawn)
      ids.push_back(std::to_string(activity.id));
  }
  if (ids.empty() && std::ranges::any_of(matches.activities, &Activity::is_array))
    notes.emplace_back("a filter selects the elements of arrays; to cancel a whole array, give its id");
  return ids;
}

Printout cancel_at(RemoteService& service, Strings ids, const ActivitySelection& selection, bool dry_run,
                   bool json) {
  Printout out;
  const bool is_by_filter = ids.empty();
  ids = is_by_filter ? ids_to_cancel(service, selection, out.notes) : own_ids(service, std::move(ids));
  if (dry_run || ids.empty()) {
    out.notes.push_back(fmt::format("{} {} jobs", dry_run ? "would cancel" : "cancelled", ids.size()));
    if (ids.empty() && !json) return out;
    Printout status = status_of(service, ids, json);
    status.notes.insert(status.notes.begin(), out.notes.begin(), out.notes.end());
    return status;
  }
  Json results{{"activities", Json::array()}};
  std::vector<std::pair<std::string, const char*>> outcomes;
  out.take_answers(ids, service.terminate(ids), [&](const auto& id, bool gone) {
    results["activities"].push_back({{"id", id_json(id)}, {"terminated", gone}});
    outcomes.emplace_back(id, gone ? "cancelled" : "is being cancelled");
  });
  if (out.code != 0) results["error"] = join(out.notes, "; ");
  if (json) out.json = json_text(results);
  if (!json) out.text = outcomes_text(service, outcomes, is_by_filter);
  return out;
}

}  // namespace

std::vector<Item<Activity>> with_summaries(RemoteService& service, const Strings& ids) {
  Listing listing;
  return look_up(service, ids, listing);
}

Strings ids_selected(RemoteService& service, const ActivitySelection& selection) {
  Strings ids = find_all(service, activity_terms(selection)).ids();
  if (ids.empty()) say("no job matches");
  return ids;
}

Printout status_of(RemoteService& service, const Strings& ids, bool json, bool is_long) {
  Printout out;
  Strings found;
  std::vector<Activity> activities;
  Listing details;
  out.take_answers(ids, look_up(service, ids, details), [&](const auto& id, const Activity& activity) {
    found.push_back(id);
    activities.push_back(activity);
  });
  if (found.empty() && out.code != 0) return out;
  add_activities(out,
                 {.accepting = details.accepting,
                  .total_activities = details.total_activities,
                  .scheduler = details.scheduler},
                 found, activities, json, is_long);
  if (json || activities.size() > most_element_lines) return out;
  for (const Activity& activity : activities)
    std::ranges::move(remarks_on(service, activity), std::back_inserter(out.notes));
  return out;
}

int show_status(const GlobalOptions& global, const Strings& ids, bool is_long) {
  const auto ask = [json = global.json, is_long](RemoteService& service, const Strings& own) {
    return status_of(service, own_ids(service, own), json, is_long);
  };
  return ask_about_jobs(global, ids, ask);
}

void print_answers(const Json& answers, bool all_given) {
  Json result{{"activities", answers}};
  if (!all_given) result["error"] = join(things_said(), "; ");
  std::cout << json_text(result) << '\n';
}

void cancel_one(RemoteService& service, const std::string& id) {
  say("cancelling job " + service.shown_id(id));
  for_each_answer({id}, service.terminate({id}),
                  [](const std::string& /*id*/, bool /*gone*/) { clear_last_words(); });
}

int hold_jobs(const GlobalOptions& global, Strings ids, const ActivitySelection& selection, bool held) {
  RemoteService service(global);
  ids = own_ids(service, std::move(ids));
  const bool is_by_filter = ids.empty();
  if (is_by_filter) {
    for (const Activity& activity : find_all(service, activity_terms(selection)).activities) {
      if (is_waiting(activity) && activity.held != held && !activity.is_array())
        ids.push_back(std::to_string(activity.id));
    }
    if (ids.empty()) say(held ? "no job that matches can be held" : "no job that matches is held");
  }
  Json results = Json::array();
  std::vector<std::pair<std::string, const char*>> outcomes;
  const bool all_taken = for_each_answer(ids, service.set_held(ids, held), [&](const auto& id, bool is_held) {
    results.push_back({{"id", id_json(id)}, {"held", is_held}});
    outcomes.emplace_back(id, is_held ? "held" : "released");
  });
  if (!global.json) std::cout << outcomes_text(service, outcomes, is_by_filter);
  if (global.json) print_answers(results, all_taken);
  return all_taken ? 0 : 1;
}

int cancel_jobs(const GlobalOptions& global, const Strings& ids, const ActivitySelection& selection,
                bool dry_run) {
  const auto cancel = [selection, dry_run, json = global.json](RemoteService& service, const Strings& own) {
    return cancel_at(service, own, selection, dry_run, json);
  };
  return ask_about_jobs(global, ids, cancel);
}

int withdraw_jobs(const GlobalOptions& global, const Strings& named) {
  RemoteService service(global);
  const Strings ids = own_ids(service, named);
  std::vector<Item<Withdrawal>> answers;
  with_retries([&] { answers = service.withdraw(ids, {}); });
  for (size_t i = 0; i < ids.size(); ++i) {
    if (answers[i] && !answers[i]->moved_to.empty())
      answers[i] =
          tl::unexpected(fmt::format("job {0} has moved to {1}; withdraw {1}", ids[i], answers[i]->moved_to));
  }
  Json results = Json::array();
  const bool all_taken = for_each_answer(ids, answers, [&](const auto& id, const Withdrawal& /*first*/) {
    results.push_back({{"id", id_json(id)}, {"withdrawn", true}});
    if (!global.json) std::cout << printable(service.shown_id(id)) << " withdrawn\n";
  });
  if (global.json) print_answers(results, all_taken);
  return all_taken ? 0 : 1;
}

int update_jobs(const GlobalOptions& global, const Strings& named, const JobOptions& changes) {
  RemoteService service(global);
  const Strings ids = own_ids(service, named);
  Json results = Json::array();
  const bool all_taken =
      for_each_answer(ids, service.update(ids, changes_in(changes)), [&](const auto& id, bool is_updated) {
        results.push_back({{"id", id_json(id)}, {"updated", is_updated}});
        if (!global.json) std::cout << printable(service.shown_id(id)) << " updated\n";
      });
  if (global.json) print_answers(results, all_taken);
  return all_taken ? 0 : 1;
}

int show_documents(const GlobalOptions& global, const Strings& named) {
  RemoteService service(global);
  const Strings ids = own_ids(service, named);
  Json results = Json::array();
  const bool all_found =
      for_each_answer(ids, service.documents(ids), [&](const auto& id, const std::string& document) {
        results.push_back({{"id", id_json(id)}, {"document", document}});
        if (!global.json) std::cout << xml_for_terminal(document) << '\n';
      });
  if (global.json) print_answers(results, all_found);
  return all_found ? 0 : 1;
}

}  // namespace besd
