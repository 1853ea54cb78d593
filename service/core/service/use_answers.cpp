#include "service/core/service/use_answers.h"

#include "service/model/use/array_use.h"

namespace besd {

namespace {

// A point or a node takes some hundred bytes of a reply, which is made whole in memory.
constexpr size_t most_details = 300'000;
constexpr size_t elements_read_at_once = 1000;

}  // namespace

JobUse UseReader::use_of_activity(const Activity& stored) {
  if (stored.is_array()) return use_of_array(stored);
  const std::optional<JobMeter> meter = meter_of(stored);
  const Activity activity = parts_.use.with_usage(stored);
  JobUse use = use_of(activity, meter ? &*meter : nullptr, context_for(activity));
  use.runs = runs_of(activity, ended_runs_of(activity));
  return use;
}

AdviceContext UseReader::context_for(const Activity& activity) {
  const auto [known, is_new] = ceilings_.try_emplace(activity.partition);
  if (is_new)
    known->second = ceilings_in(activity.partition, *parts_.nodes.snapshot(), *parts_.backend.site_rules());
  return {parts_.settings.use.settle, known->second};
}

JobUse UseReader::use_of_array(const Activity& array) {
  const std::vector<ActivityId> ids = store_.find({.latest_of = {array.id}}, unbounded);
  // An array may name several partitions, or none.
  ArrayUse use(context_for(ids.empty() ? array : find_activity(store_, ids.front())));
  for (size_t first = 0; first < ids.size(); first += elements_read_at_once) {
    const auto some = std::span(ids).subspan(first, std::min(elements_read_at_once, ids.size() - first));
    for (Activity& element : store_.activities(some, Columns::all))
      use.add(parts_.use.with_usage(std::move(element)));
  }
  return std::move(use).of(array);
}

std::vector<Run> UseReader::ended_runs_of(const Activity& activity) const {
  std::vector<Run> runs;
  if (activity.local_id.empty()) return runs;
  for (const StoredRun& stored : store_.runs_with_local_id(activity.local_id)) {
    if (stored.id == activity.id) runs.push_back(stored.run);
  }
  return runs;
}

std::optional<JobMeter> UseReader::meter_of(const Activity& activity) {
  if (!activity.started) return std::nullopt;
  std::optional<JobMeter> meter = parts_.use.meter_of(activity.id);
  if (!meter && activity.usage.wall_time) meter = load(activity);
  // The meter may be of an earlier run, before the job was put back in the queue.
  const bool is_of_this_run = meter && meter->started() + meter->series().length() >= activity.started;
  if (activity.phase != Phase::executing && !is_of_this_run) return std::nullopt;
  return meter;
}

// The job's own figures are in the store, so a history that cannot be read costs only the details.
std::optional<JobMeter> UseReader::load(const Activity& activity) {
  if (has_history_failed_) return std::nullopt;
  try {
    if (!history_) history_ = parts_.recorder.file().read();
    return load_meter(*history_, activity);
  } catch (const std::runtime_error&) {
    has_history_failed_ = true;
    return std::nullopt;
  }
}

Answers<JobUse> Service::job_use(const Caller& caller, const std::vector<ActivityId>& ids) const {
  authorize(caller, Action::read_contents);
  const auto store = parts_.store.read();
  UseReader reader(parts_, *store);
  size_t details = 0;
  Answers<JobUse> answers;
  for (const ActivityId id : ids) {
    answers.push_back(answer_of([&] {
      JobUse use = reader.use_of_activity(parts_.permitted(caller, Action::read_contents, *store, id));
      details += use.nodes.size() + use.series.size() + use.runs.size();
      if (use.elements) details += static_cast<size_t>(find_activity(*store, id).elements.all.value_or(0));
      return use;
    }));
    if (details > most_details && ids.size() > 1)
      refuse_value("ActivityIdentifier",
                   "these jobs have too many nodes, points and elements; ask for fewer at a time");
  }
  return answers;
}

}  // namespace besd
