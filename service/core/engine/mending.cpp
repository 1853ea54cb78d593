// The part of Engine by which a rerun of an array's failed elements mends that array. The array begins again,
// and counts each rerun in place of the element that failed.
#include <set>

#include "service/core/engine/engine.h"

namespace besd {

namespace {

bool is_same_rerun(const StoreReader& store, ActivityId earlier, const Job& rerun,
                   const SubmittedForm& form) {
  const auto known = store.activity(earlier);
  return known && known->owner == rerun.activity.owner && store.job_digest(earlier) == form.digest &&
         store.input_digest(earlier) == form.input_digest;
}

std::set<ActivityId> arrays_mended_by(const StoreReader& store, const std::vector<ArrayElement>& elements) {
  std::set<ActivityId> arrays;
  for (const ArrayElement& element : elements) {
    for (auto run = store.activity(element.rerun_of.value_or(0)); run;
         run = store.activity(run->rerun_of.value_or(0)))
      arrays.insert(run->parent.value_or(0));
  }
  return arrays;
}

// Whether the activity is one of the arrays, or waits for one, however indirectly.
bool leads_to(const StoreReader& store, ActivityId start, const std::set<ActivityId>& arrays) {
  std::set<ActivityId> seen{start};
  for (std::vector next{start}; !next.empty();) {
    const auto activity = store.activity(next.back());
    next.pop_back();
    if (!activity) continue;
    if (arrays.contains(activity->id)) return true;
    if (activity->has_ended()) continue;
    for (const Dependency& dependency : store.dependencies_of(activity->parent.value_or(activity->id))) {
      if (seen.insert(dependency.after).second) next.push_back(dependency.after);
    }
  }
  return false;
}

}  // namespace

std::vector<Dependency> Engine::dependencies_to_await(const StoreReader& store, const JobSpec& spec,
                                                      const std::vector<ArrayElement>& elements) {
  if (spec.mends == 0 || spec.dependencies.empty()) return spec.dependencies;
  const std::set<ActivityId> mended = arrays_mended_by(store, elements);
  std::vector<Dependency> awaited;
  for (const Dependency& dependency : spec.dependencies) {
    if (!leads_to(store, dependency.after, mended)) {
      awaited.push_back(dependency);
    } else if (!find_activity(store, dependency.after).has_ended()) {
      refuse(Refusal::wrong_state,
             "job {} would wait for this rerun, which so cannot wait for it; leave that dependency out",
             dependency.after);
    } else if (dependency.must_finish) {
      refuse(Refusal::wrong_state,
             "job {0} cannot finish before its rerun does; to take it as it is, add --after-any {0}",
             dependency.after);
    }
  }
  return awaited;
}

std::optional<ActivityId> Engine::choose_reruns(const StoreReader& store, const Job& rerun,
                                                const SubmittedForm& form,
                                                const std::vector<ArrayElement>& elements,
                                                std::vector<ArrayElement>& chosen) {
  if (rerun.spec.mends == 0) return std::nullopt;
  const Activity array = find_activity(store, rerun.spec.mends);
  if (array.files == files::expired) refuse(Refusal::unknown_activity, "job {} has expired", array.id);
  const std::map<std::int64_t, Activity> latest_runs = store.latest_runs_of(array.id);
  for (const ArrayElement& element : elements) {
    const auto found = latest_runs.find(element.index);
    if (found == latest_runs.end())
      refuse(Refusal::invalid, "job {} has no element {} to mend; rerun it without --failed", array.id,
             element.index);
    const Activity& latest = found->second;
    if (!latest.has_ended()) {
      const ActivityId under_way = latest.parent.value_or(0);
      if (under_way != array.id && is_same_rerun(store, under_way, rerun, form)) return under_way;
      throw Refusal::about(
          array, Refusal::wrong_state,
          fmt::format("element {} of job {} is still to run in job {}; wait for that, or cancel it",
                      element.index, array.id, under_way));
    }
    if (latest.state == State::finished) continue;
    chosen.push_back(element);
    chosen.back().rerun_of = latest.id;
  }
  if (chosen.empty() && array.rerun_as && is_same_rerun(store, *array.rerun_as, rerun, form))
    return array.rerun_as;
  if (chosen.empty())
    throw Refusal::about(
        array, Refusal::wrong_state,
        fmt::format("those elements of job {} have finished, so nothing is left to mend", array.id));
  return std::nullopt;
}

void Engine::reopen_mended_arrays(Transaction& transaction, const Activity& rerun, Consequences& next) {
  StoreWriter& store = transaction.store;
  std::set<ActivityId> arrays;
  for (const ActivityId element : store.unfinished_elements_of(rerun.id)) {
    const std::vector<ActivityId> mended = store.link_rerun(find_activity(store, element));
    arrays.insert(mended.begin(), mended.end());
  }
  for (const ActivityId id : arrays) {
    const Activity before = find_activity(store, id);
    Activity after = store.recounted(before, clock_.wall());
    after.rerun_as = rerun.id;
    record(transaction, before, std::move(after), next);
  }
}

}  // namespace besd
