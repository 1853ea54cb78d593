#include "service/core/history/use_tracker.h"

#include "dynattrs/model/hostlist.h"
#include "service/model/use/advice.h"

namespace besd {

namespace {

bool is_running(const Activity& activity) { return activity.phase == Phase::executing && activity.started; }

const JobSample* sample_named(const Strings& names, const JobSamples& round) {
  for (const auto& name : names) {
    const auto found = std::ranges::lower_bound(round.jobs, name, {}, &JobSample::job);
    if (found != round.jobs.end() && found->job == name) return &*found;
  }
  return nullptr;
}

// We do not know a job's partition, so the most generous default counts.
Count most_default_memory(const SiteRules& rules, Count processors, Count nodes) {
  const auto for_the_job = [&](const auto& defaults) {
    return std::max(defaults.default_memory_per_processor.value_or(0) * processors,
                    defaults.default_memory_per_node.value_or(0) * nodes);
  };
  Count most = for_the_job(rules);
  for (const Partition& partition : rules.partitions) most = std::max(most, for_the_job(partition.figures));
  return most;
}

}  // namespace

void UseTracker::follow(const Activity& activity, std::optional<JobMeter> saved) {
  if (!is_running(activity) || activity.measured_as.empty() || activity.nodes.empty()) {
    const std::lock_guard lock(mutex_);
    return stop_following(activity.id);
  }
  Usage given = activity.usage;
  given.chose_memory = chose_memory(activity);
  const auto names = words(activity.measured_as);
  // A job that was put back in the queue begins anew.
  if (!saved || saved->started() != activity.started)
    saved.emplace(*activity.started, expand_hostlist(activity.nodes));

  const std::lock_guard lock(mutex_);
  const auto known = running_.find(activity.id);
  if (known != running_.end() && known->second.meter.started() != activity.started)
    stop_following(activity.id);
  const auto [entry, is_new] =
      running_.try_emplace(activity.id, Followed{activity.id, activity.submitted, std::move(*saved)});
  Followed& job = entry->second;
  job.given = given;
  job.names.assign(names.begin(), names.end());
  // Only a suspension gives a running job a reason.
  job.is_suspended = activity.reason.code == reason::waiting;
  if (!is_new) return;
  job.saved_at = clock_.wall();
  const std::vector<NodeMeter>& nodes = job.meter.nodes();
  for (size_t place = 0; place < nodes.size(); ++place) by_node_[nodes[place].node].push_back({&job, place});
  judge(job, job.saved_at);
}

std::vector<ActivityId> UseTracker::take(const std::string& node, const JobSamples& round) {
  std::vector<ActivityId> leaving_gpus_idle;
  const Time now = clock_.wall();
  const std::lock_guard lock(mutex_);
  const auto here = by_node_.find(node);
  if (here == by_node_.end()) return leaving_gpus_idle;
  for (const auto& [job, place] : here->second) {
    const Count gpus = job->given.gpus.value_or(0);
    const JobSample* sample = sample_named(job->names, round);
    const bool ends_round = job->meter.add(place, sample, round, now, gpus, job->is_suspended);
    job->has_unsaved_samples = true;
    if (ends_round) judge(*job, now);
    const bool has_settled = now - job->meter.started() >= settings_.settle;
    if (has_settled && job->meter.leaves_gpu_idle(place, gpus)) leaving_gpus_idle.push_back(job->id);
  }
  return leaving_gpus_idle;
}

void UseTracker::complete_usage(Activity& activity) const {
  Usage& usage = activity.usage;
  usage.chose_memory = chose_memory(activity);
  if (has_impossible_time(activity)) usage.user_time = usage.system_time = usage.processors_measured_for = {};
  const std::lock_guard lock(mutex_);
  if (const auto job = running_.find(activity.id); job != running_.end())
    usage = job->second.meter.usage_of_job(usage);
  usage.waste = waste_in(usage, settings_.settle);
}

Activity UseTracker::with_usage(Activity activity) const {
  if (!is_running(activity)) return activity;
  activity.usage.wall_time = std::max(0ms, clock_.wall() - *activity.started);
  activity.usage = usage_so_far(activity.id).value_or(activity.usage);
  return activity;
}

std::optional<Usage> UseTracker::usage_so_far(ActivityId id) const {
  const std::lock_guard lock(mutex_);
  const auto job = running_.find(id);
  if (job == running_.end()) return std::nullopt;
  return usage_at(job->second, clock_.wall());
}

std::optional<JobMeter> UseTracker::meter_of(ActivityId id) const {
  const std::lock_guard lock(mutex_);
  if (const auto job = running_.find(id); job != running_.end()) return job->second.meter;
  if (const auto job = ended_.find(id); job != ended_.end()) return job->second.meter;
  return std::nullopt;
}

std::vector<ActivityId> UseTracker::running_wasters(unsigned kinds) const {
  std::vector<ActivityId> ids;
  const std::lock_guard lock(mutex_);
  for (const auto& [id, waste] : waste_) {
    if ((waste & kinds) != 0) ids.push_back(id);
  }
  return ids;
}

std::vector<MeterToSave> UseTracker::review(bool all_are_due) {
  std::vector<MeterToSave> due;
  const Time now = clock_.wall();
  const std::lock_guard lock(mutex_);
  auto next = running_.upper_bound(last_reviewed_);
  for (size_t count = std::min(reviewed_at_once, running_.size()); count > 0; --count, ++next) {
    if (next == running_.end()) next = running_.begin();
    Followed& job = next->second;
    last_reviewed_ = job.id;
    judge(job, now);
    // With this interval a crash costs a tenth of a run's samples at most, and a long job is rarely written.
    const Duration saved_every = std::clamp<Duration>((now - job.meter.started()) / 10, 1s, 15min);
    const bool is_due = all_are_due || std::chrono::abs(now - job.saved_at) >= saved_every;
    if (!job.has_unsaved_samples || !is_due) continue;
    job.has_unsaved_samples = false;
    job.saved_at = now;
    due.push_back({job.id, job.submitted, job.meter});
  }
  for (const auto& [id, job] : ended_) {
    if (due.size() >= 2 * reviewed_at_once) break;
    due.push_back(job);
  }
  return due;
}

void UseTracker::release(const std::vector<MeterToSave>& saved) {
  const std::lock_guard lock(mutex_);
  // A job that ended while its running meter was being saved has more to save.
  for (const MeterToSave& job : saved) {
    if (job.has_ended) ended_.erase(job.id);
  }
}

size_t UseTracker::meter_count() const {
  const std::lock_guard lock(mutex_);
  return running_.size() + ended_.size();
}

Count UseTracker::processors_on(const Strings& nodes) const {
  Count sum = 0;
  for (const auto& node : nodes) sum += nodes_.processors_of(node).value_or(0);
  return sum;
}

// A job can write its own notes. A node may have more threads than its scheduler is told of.
bool UseTracker::has_impossible_time(const Activity& activity) const {
  const Usage& usage = activity.usage;
  const Count processors = std::max<Count>(processors_on(expand_hostlist(activity.nodes)), 64);
  const double most = 4 * static_cast<double>(processors) * in_seconds(usage.wall_time.value_or(0ms) + 1s);
  return in_seconds(usage.user_time.value_or(0ms)) + in_seconds(usage.system_time.value_or(0ms)) > most;
}

// Nobody else could use the memory of a node whose processors are nearly all taken.
bool UseTracker::chose_memory(const Activity& activity) const {
  const Usage& usage = activity.usage;
  if (!usage.memory_bytes || !usage.processors) return false;
  const Strings nodes = expand_hostlist(activity.nodes);
  const Count on_its_nodes = processors_on(nodes);
  const auto processors = static_cast<Count>(*usage.processors);
  if (on_its_nodes > 0 && 100 * processors >= 85 * on_its_nodes) return false;
  if (usage.chose_memory) return true;
  return static_cast<Count>(*usage.memory_bytes) > most_default_memory(*rules_(), processors, nodes.size());
}

void UseTracker::stop_following(ActivityId id) {
  const auto found = running_.find(id);
  if (found == running_.end()) return;
  Followed& job = found->second;
  for (const NodeMeter& node : job.meter.nodes()) {
    std::vector<Place>& places = by_node_[node.node];
    std::erase_if(places, [&](const Place& place) { return place.job == &job; });
    if (places.empty()) by_node_.erase(node.node);
  }
  if (job.meter.has_samples())
    ended_.insert_or_assign(id, MeterToSave{id, job.submitted, std::move(job.meter), true});
  waste_.erase(id);
  running_.erase(found);
}

Usage UseTracker::usage_at(const Followed& job, Time now) const {
  Usage usage = job.given;
  usage.wall_time = std::max(0ms, now - job.meter.started());
  usage = job.meter.usage_of_job(usage);
  usage.waste = waste_in(usage, settings_.settle);
  return usage;
}

void UseTracker::judge(const Followed& job, Time now) {
  if (const unsigned waste = usage_at(job, now).waste) {
    waste_[job.id] = waste;
  } else {
    waste_.erase(job.id);
  }
}

}  // namespace besd
