// The part of Engine by which one activity's change reaches other activities, in the same commit: an array
// and its elements, and a job and the jobs that depend on it.
#include "service/core/engine/engine.h"

namespace besd {

namespace {

// Nothing if the dependency accepts the way that the activity ended.
std::optional<Ending> unmet_dependency(const Dependency& dependency, const Activity& ended) {
  if (!dependency.must_finish || ended.state == State::finished) return std::nullopt;
  return Ending::failed(reason::dependency, fmt::format("job {}, which it depends on, ended as {}", ended.id,
                                                        name_of(ended.state)));
}

// For the elements of an array that ended before being ready.
Ending ending_with(const Activity& array) {
  if (array.state == State::cancelled) return Ending::by_request();
  // Each element stores this text, so the text must be short. The array has the whole text.
  constexpr size_t longest_text = 200;
  return Ending{.failure = {array.reason.code, shortened(array.reason.text, longest_text)}};
}

}  // namespace

void Engine::insert_elements(Transaction& transaction, const Job& array,
                             const std::vector<ArrayElement>& elements) {
  const Activity& whole = array.activity;
  for (const auto& [index, description, row, rerun_of] : elements) {
    const Strings& projects = description->projects;
    Activity element{.owner = whole.owner,
                     .account = whole.account,
                     .name = description->name,
                     .project = projects.empty() ? "" : projects.front(),
                     .partition = description->partition,
                     .quality_of_service = whole.quality_of_service,
                     .parent = whole.id,
                     .array_index = index,
                     .rerun_of = rerun_of,
                     .requested = description->requested,
                     .submitted = whole.submitted};
    element.usage.form = whole.usage.form;
    // The jobs of a sweep may differ in size.
    if (element.requested != whole.requested) element.usage.form.processors = element.usage.form.tasks = {};
    begin_as_element(element, description->steps, whole);
    assign_backend(element);
    transaction.store.insert(element);
    if (!row.empty()) transaction.store.add_row(element.id, row);
    if (projects.size() > 1) transaction.store.add_projects(element.id, projects);
    Job job = element_job(array, std::move(element));
    if (!description->encoded_spec.empty()) {
      transaction.store.describe_element(job, description->encoded_spec);
      count_description(transaction, job.activity, +1);
      job.spec = decode_job_spec(description->encoded_spec);
    }
    hand_over_after_commit(transaction, in_outline(std::move(job)));
  }
}

Activity Engine::outside_array_of(StoreWriter& store, const Activity& element, const OutsideArray& outside) {
  const std::string key = outside.key_if_submitted(element.submitted);
  if (auto known = store.activity_with_key(key)) return std::move(*known);
  Activity array{.owner = element.owner,
                 .account = element.account,
                 .name = element.name,
                 .project = element.project,
                 .partition = element.partition,
                 .elements = {0, 0, 0, 0},
                 .requested = element.requested,
                 .steps = has_elements,
                 .submitted = element.submitted,
                 .phase = Phase::awaiting_elements,
                 .local_id = outside.local_id,
                 .scheduler_key = key,
                 .usage = {.source = element.usage.source}};
  store.insert(array);
  return array;
}

void Engine::join_outside_array(Transaction& transaction, Activity& element, const OutsideArray& outside,
                                Consequences& next) {
  const Activity array = outside_array_of(transaction.store, element, outside);
  element.parent = array.id;
  Activity counted = array;
  count_element(counted, nullptr, element, clock_.wall());
  record(transaction, array, std::move(counted), next);
}

void Engine::find_consequences(Transaction& transaction, const Activity& before, const Activity& after,
                               Consequences& next) {
  StoreWriter& store = transaction.store;
  if (after.phase != before.phase) review_dependencies(store, after, next);
  if (after.has_ended() && !before.has_ended()) tell_dependents(store, after, next);
  if (after.is_array()) pass_to_elements(store, before, after, next);
  const bool concerns_array = after.state != before.state || after.started != before.started ||
                              after.project != before.project ||
                              after.quality_of_service != before.quality_of_service;
  if (!after.parent || !concerns_array) return;
  for (const Activity& array : store.arrays_counting(after)) {
    Activity counted = array;
    count_element(counted, &before, after, clock_.wall());
    record(transaction, array, std::move(counted), next);
  }
}

void Engine::pass_to_elements(const StoreReader& store, const Activity& before, const Activity& array,
                              Consequences& next) const {
  const bool was_preparing = before.phase != Phase::awaiting_elements && !before.has_ended();
  const bool failed_while_preparing = was_preparing && array.has_ended();
  const bool became_ready = was_preparing && array.phase == Phase::awaiting_elements;
  const bool newly_cancelled = !was_preparing && array.cancel_requested && !before.cancel_requested;
  if (!failed_while_preparing && !became_ready && !newly_cancelled) return;
  Event event{newly_cancelled ? Event::cancel : Event::unblocked, clock_.wall()};
  if (failed_while_preparing) event.ending = ending_with(array);
  const std::vector<ActivityId> elements = store.unfinished_elements_of(array.id);
  for (const ActivityId element : elements) next.emplace_back(element, event);
}

void Engine::review_dependencies(StoreWriter& store, const Activity& waiting, Consequences& next) const {
  if (waiting.phase != Phase::awaiting_others || waiting.parent) return;
  Event event{Event::unblocked, clock_.wall()};
  Strings awaited;
  for (const Dependency& dependency : store.dependencies_of(waiting.id)) {
    const auto other = store.activity(dependency.after);
    if (other && !other->has_ended()) {
      awaited.push_back(std::to_string(other->id));
      continue;
    }
    const auto failure = other ? unmet_dependency(dependency, *other)
                               : Ending::failed(reason::dependency,
                                                fmt::format("job {}, which it depends on, is no longer known",
                                                            dependency.after));
    if (failure) {
      event.ending = *failure;
      awaited.clear();
      break;
    }
    store.remove_dependency(waiting.id, dependency.after);
  }
  if (!awaited.empty()) {
    event.kind = Event::blocked;
    event.waiting_for =
        fmt::format("waiting for {} {}", awaited.size() > 1 ? "the jobs" : "job", join(awaited, ", "));
  }
  next.emplace_back(waiting.id, std::move(event));
}

// A dependent job that still awaits its files hears of a failure once the files have come, so that its
// client's upload is not cut off.
void Engine::tell_dependents(StoreWriter& store, const Activity& ended, Consequences& next) const {
  for (const auto& [id, dependency] : store.dependents_of(ended.id)) {
    const auto failure = unmet_dependency(dependency, ended);
    if (!failure) store.remove_dependency(id, ended.id);
    if (failure || !store.has_dependencies(id))
      next.emplace_back(id, Event{Event::unblocked, clock_.wall(), failure.value_or(Ending{})});
  }
}

}  // namespace besd
