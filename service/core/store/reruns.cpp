// Arrays that have been mended. The runs of one index form a chain: each names the run before it, and all
// name the latest.
#include "service/core/store/codes.h"
#include "service/core/store/connection.h"
#include "service/core/store/store.h"
#include "service/model/activity/lifecycle.h"

namespace besd {

std::map<std::int64_t, Activity> StoreReader::latest_runs_of(ActivityId array) const {
  std::map<std::int64_t, Activity> runs;
  for (Activity& run : activities(find({.latest_of = {array}}, unbounded), Columns::shown)) {
    const std::int64_t index = run.array_index.value_or(0);
    runs.emplace(index, std::move(run));
  }
  return runs;
}

std::vector<Activity> StoreReader::arrays_counting(const Activity& element) const {
  std::vector<Activity> arrays;
  for (std::optional run = element; run; run = run->rerun_of ? activity(*run->rerun_of) : std::nullopt) {
    if (run->rerun_as.value_or(run->id) != element.id) continue;
    if (auto array = activity(run->parent.value_or(0))) arrays.push_back(std::move(*array));
  }
  return arrays;
}

void StoreReader::locate_reruns(JobSpec& spec) const {
  for (Handover& handover : spec.handovers) {
    if (!handover.is_of_array || handover.pattern.empty()) continue;
    const auto ids = ids_in(connection().query(
        "SELECT rerun_as FROM activity WHERE parent = ? AND rerun_as IS NOT NULL", {handover.from}));
    for (std::optional run : activities(ids, Columns::shown)) {
      if (!run->has_ended()) run = activity(run->rerun_of.value_or(0));
      if (run) handover.rerun_folders[std::to_string(run->array_index.value_or(0))] = folder_of(*run);
    }
  }
}

std::string StoreReader::job_digest(ActivityId id) const {
  Rows row = connection().query("SELECT digest FROM job WHERE id = ?", {id});
  return row.next() ? row.text(0) : "";
}

std::vector<ActivityId> StoreWriter::link_rerun(const Activity& rerun) {
  std::vector<ActivityId> arrays;
  for (auto run = activity(rerun.rerun_of.value_or(0)); run; run = activity(run->rerun_of.value_or(0))) {
    Activity linked = *run;
    linked.rerun_as = rerun.id;
    update(linked, *run);
    arrays.push_back(run->parent.value_or(0));
  }
  return arrays;
}

Activity StoreWriter::recounted(Activity array, Time now) const {
  const auto count_in = [&](State state) -> std::int64_t {
    return static_cast<std::int64_t>(count({.latest_of = {array.id}, .states = {state}}));
  };
  recount_array(
      array,
      {array.elements.all, count_in(State::finished), count_in(State::failed), count_in(State::cancelled)},
      now);
  return array;
}

// A restore brings back reruns and their ends, which the arrays in the backup have not counted.
void StoreWriter::recount_mended_arrays() {
  const char* sql = "SELECT id FROM activity WHERE rerun_as IS NOT NULL AND parent IS NULL";
  for (const Activity& array : activities(ids_in(connection().query(sql)), Columns::all)) {
    if (Activity counted = recounted(array, current_time()); counted != array) update(counted, array);
  }
}

}  // namespace besd
