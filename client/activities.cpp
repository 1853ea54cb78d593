// These commands list, inspect and cancel activities.
#include <iostream>

#include <unistd.h>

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

Listing find_listed(RemoteService& service, const std::string& terms, const ListOptions& options) {
  if (!options.count && options.limit == 0) return find_all(service, terms, options.after);
  const std::string start = options.after.empty() ? "" : filter_term("after", options.after);
  return find_page(service, terms + start, options.count ? 0 : options.limit);
}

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
void print_outcomes(const std::vector<std::pair<std::string, const char*>>& outcomes, bool is_by_filter) {
  if (!is_by_filter || outcomes.size() <= most_element_lines) {
    for (const auto& [id, outcome] : outcomes) std::cout << id << ' ' << outcome << '\n';
    return;
  }
  std::map<std::string, std::vector<std::int64_t>> by_outcome;
  for (const auto& [id, outcome] : outcomes)
    by_outcome[outcome].push_back(parse_number<ActivityId>(id).value_or(0));
  for (const auto& [outcome, ids] : by_outcome) std::cout << spell_indexes(ids) << ' ' << outcome << '\n';
}

}  // namespace

int list_jobs(const GlobalOptions& global, const ListOptions& options) {
  // Any of these options asks for the ordinary list, and not for the largest waste first.
  const bool is_arranged = options.newest_first || !options.sort.empty() || options.folds_arrays;
  const bool wants_plain_list = options.count || is_arranged || !options.after.empty() || options.is_long;
  if (!options.selection.wasting.empty() && !wants_plain_list) return list_wasting_jobs(global, options);
  RemoteService service(global);
  std::string terms = activity_terms(options.selection);
  if (terms.empty() && !options.count && !is_arranged && !service.is_besd()) {
    const FilterReply everything = service.attributes(basic_filter(/*activities=*/true, /*nodes=*/false));
    return show_status(service, everything.ids, global.json);
  }
  if (options.newest_first) terms += filter_term("newestFirst", "true");
  if (!options.sort.empty()) terms += filter_term("sort", options.sort);
  if (options.folds_arrays) terms += filter_term("foldArrays", "true");
  Listing reply = find_listed(service, terms, options);
  if (options.count && !global.json) {
    say_if_old(reply.scheduler);
    std::cout << reply.matched_activities.value_or(0) << '\n';
    return 0;
  }
  const bool is_for_a_screen = !global.json && options.limit == 0 && isatty(STDOUT_FILENO) != 0;
  const Strings folded = is_for_a_screen ? fold_large_arrays(reply.activities) : Strings();
  print_activities(reply, reply.ids(), reply.activities, global.json, options.is_long);
  if (!folded.empty())
    say(fmt::format("a large array has one row; bes jobs --array {} lists its elements", folded.back()));
  if (reply.next_cursor && !global.json) say("there are more; continue with --after " + *reply.next_cursor);
  return 0;
}

std::vector<Item<Activity>> with_summaries(RemoteService& service, const Strings& ids) {
  Listing listing;
  return look_up(service, ids, listing);
}

Strings ids_selected(RemoteService& service, const ActivitySelection& selection) {
  Strings ids = find_all(service, activity_terms(selection)).ids();
  if (ids.empty()) say("no activity matches");
  return ids;
}

int show_status(RemoteService& service, const Strings& ids, bool json, bool is_long) {
  Strings found;
  std::vector<Activity> activities;
  Listing details;
  const bool all_found =
      for_each_answer(ids, look_up(service, ids, details), [&](const auto& id, const Activity& activity) {
        found.push_back(id);
        activities.push_back(activity);
      });
  if (found.empty() && !all_found) return 1;
  print_activities({.accepting = details.accepting,
                    .total_activities = details.total_activities,
                    .scheduler = details.scheduler},
                   found, activities, json, is_long);
  if (json || activities.size() > most_element_lines) return all_found ? 0 : 1;
  std::cout.flush();
  for (const Activity& activity : activities) std::ranges::for_each(remarks_on(service, activity), say);
  return all_found ? 0 : 1;
}

int show_status(const GlobalOptions& global, const Strings& ids, bool is_long) {
  RemoteService service(global);
  return show_status(service, own_ids(service, ids), global.json, is_long);
}

void print_answers(const Json& answers, bool all_given) {
  Json result{{"activities", answers}};
  if (!all_given) result["error"] = join(things_said(), "; ");
  std::cout << json_text(result) << '\n';
}

void cancel_one(RemoteService& service, const std::string& id) {
  say("cancelling activity " + id);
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
    if (ids.empty()) say(held ? "no activity that matches can be held" : "no activity that matches is held");
  }
  Json results = Json::array();
  std::vector<std::pair<std::string, const char*>> outcomes;
  const bool all_taken = for_each_answer(ids, service.set_held(ids, held), [&](const auto& id, bool is_held) {
    results.push_back({{"id", id_json(id)}, {"held", is_held}});
    outcomes.emplace_back(id, is_held ? "held" : "released");
  });
  if (!global.json) print_outcomes(outcomes, is_by_filter);
  if (global.json) print_answers(results, all_taken);
  return all_taken ? 0 : 1;
}

int cancel_jobs(const GlobalOptions& global, Strings ids, ActivitySelection selection, bool dry_run) {
  RemoteService service(global);
  ids = own_ids(service, std::move(ids));
  const bool is_by_filter = ids.empty();
  if (is_by_filter) {
    if (selection.states.empty()) selection.states = {"Pending", "Running"};
    const Listing matches = find_all(service, activity_terms(selection));
    // Cancelling an array would also cancel the elements that do not match.
    for (const Activity& activity : matches.activities) {
      if (!activity.has_ended() && !activity.is_array()) ids.push_back(std::to_string(activity.id));
    }
    if (ids.empty() && std::ranges::any_of(matches.activities, &Activity::is_array))
      say("a filter selects the elements of arrays; to cancel a whole array, give its id");
  }
  if (dry_run || ids.empty()) {
    say(fmt::format("{} {} activities", dry_run ? "would cancel" : "cancelled", ids.size()));
    if (ids.empty() && !global.json) return 0;
    return show_status(service, ids, global.json);
  }
  Json results = Json::array();
  std::vector<std::pair<std::string, const char*>> outcomes;
  const bool all_taken = for_each_answer(ids, service.terminate(ids), [&](const auto& id, bool gone) {
    results.push_back({{"id", id_json(id)}, {"terminated", gone}});
    outcomes.emplace_back(id, gone ? "cancelled" : "is being cancelled");
  });
  if (!global.json) print_outcomes(outcomes, is_by_filter);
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
        if (!global.json) std::cout << id << " updated\n";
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
