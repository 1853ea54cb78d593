// bes rm deletes the files of ended jobs.
#include <iostream>

#include "client/commands.h"
#include "client/elements.h"
#include "client/output.h"
#include "client/slurm_ids.h"

namespace besd {

namespace {

// An array stands for its elements only if all the elements match. The array's own inputs then go too.
Strings ids_with_files(RemoteService& service, ActivitySelection selection) {
  const bool names_nobody = selection.users.empty() && selection.owners.empty();
  if (names_nobody && service.who_am_i().role != name_of(Role::administrator)) selection.mine = true;
  const std::vector<Activity> matches = find_all(service, activity_terms(selection)).activities;
  std::map<ActivityId, std::int64_t> matched_elements;
  for (const Activity& match : matches) {
    if (match.parent) ++matched_elements[*match.parent];
  }

  Strings ids;
  std::set<ActivityId> whole_arrays;
  for (const Activity& match : matches) {
    const bool is_from_sbatch = !match.owner.shown();
    const bool has_nothing = match.files == files::none || match.files == files::removed;
    if (!match.has_ended() || is_from_sbatch || has_nothing) continue;
    if (whole_arrays.contains(match.parent.value_or(0))) continue;
    if (match.is_array() && matched_elements[match.id] != match.elements.all) continue;
    if (match.is_array()) whole_arrays.insert(match.id);
    ids.push_back(std::to_string(match.id));
  }
  if (ids.empty()) say("no ended job that matches has files");
  return ids;
}

}  // namespace

int remove_files(const GlobalOptions& global, Strings ids, ActivitySelection selection, bool dry_run) {
  RemoteService service(global);
  ids = own_ids(service, std::move(ids));
  const bool is_of_array = ids.empty() && !selection.arrays.empty();
  if (ids.empty()) ids = ids_with_files(service, std::move(selection));
  const bool lists_each = !global.json && (!is_of_array || dry_run || ids.size() <= most_element_lines);
  const char* verb = dry_run ? "would remove" : "removed";
  Json results = Json::array();
  Count total = 0;
  const bool all_done =
      for_each_answer(ids, service.remove_files(ids, dry_run), [&](const auto& id, Count bytes) {
        results.push_back(
            {{"id", parse_number<ActivityId>(id)}, {"fileBytes", bytes}, {"removed", !dry_run}});
        total += bytes;
        if (lists_each) std::cout << fmt::format("{} {} {}\n", id, verb, size_text(bytes));
      });
  if (global.json) print_answers(results, all_done);
  if (!global.json && results.size() > 1)
    say(fmt::format("{} {} in all, of {} jobs", verb, size_text(total), results.size()));
  return all_done ? 0 : 1;
}

}  // namespace besd
