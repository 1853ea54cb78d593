#include "service/core/history/use_tracker.h"

#include "dynattrs/model/hostlist.h"
#include "service/model/use/site_terms.h"
#include "service/model/use/waste.h"

namespace besd {

namespace {

bool is_running(const Activity& activity) { return activity.phase == Phase::executing && activity.started; }

// Components of a heterogeneous job that share a node have a sample each.
void add_component(JobSample& sum, const JobSample& part) {
  const auto add = [](auto& total, const auto& more) {
    total = total && more ? std::optional(*total + *more) : std::nullopt;
  };
  add(sum.processor_time, part.processor_time);
  add(sum.memory_bytes, part.memory_bytes);
  add(sum.peak_memory_with_cache_bytes, part.peak_memory_with_cache_bytes);
  sum.counts_from_start = sum.counts_from_start && part.counts_from_start;
  sum.counter_id += part.counter_id;
  sum.gpus.used += part.gpus.used;
  sum.gpus.measured += part.gpus.measured;
  sum.gpus.busy += part.gpus.busy;
  if (part.gpus.memory_bytes)
    sum.gpus.memory_bytes = sum.gpus.memory_bytes.value_or(0) + *part.gpus.memory_bytes;
}

std::optional<JobSample> sample_named(const Strings& names, const JobSamples& round) {
  std::optional<JobSample> sum;
  for (const auto& name : names) {
    const auto found = std::ranges::lower_bound(round.jobs, name, {}, &JobSample::job);
    if (found == round.jobs.end() || found->job != name) continue;
    if (sum) add_component(*sum, *found);
    if (!sum) sum = *found;
  }
  return sum;
}

struct GpusOnNodes {
  std::set<std::string> models;
  bool are_all_known = true;
};

GpusOnNodes gpus_on(const Strings& names, const NodeCache& nodes) {
  GpusOnNodes found;
  for (const auto& name : names) {
    const auto inventory = nodes.inventory_of(name);
    if (!inventory) {
      found.are_all_known = false;
      continue;
    }
    for (const Resource& resource : inventory->resources) {
      if (resource.kind == "gpu") found.models.insert(resource.model);
    }
  }
  return found;
}

// A job may have been moved from one partition to another, so the most generous default counts.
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
  const Usage given = as_given(activity);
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
  job.partition = activity.partition;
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
    const std::optional<JobSample> sample = sample_named(job->names, round);
    const Duration last_round_at = job->meter.nodes()[place].last_at;
    const bool ends_round =
        job->meter.add(place, sample ? &*sample : nullptr, round, now, gpus, job->is_suspended);
    note_idle_gpus(*job, place, round, last_round_at);
    job->has_unsaved_samples = true;
    if (ends_round) judge(*job, now);
    const bool has_settled = now - job->meter.started() >= settings_.settle;
    const Count wanted = gpus - static_cast<Count>(unwanted_gpus(job->given));
    if (has_settled && job->meter.leaves_gpu_idle(place, wanted)) leaving_gpus_idle.push_back(job->id);
  }
  return leaving_gpus_idle;
}

void UseTracker::complete_usage(Activity& activity) const {
  Usage& usage = activity.usage;
  usage = as_given(activity);
  if (has_impossible_time(activity)) usage.user_time = usage.system_time = usage.processors_measured_for = {};
  const std::lock_guard lock(mutex_);
  if (const auto job = running_.find(activity.id); job != running_.end())
    usage = job->second.meter.usage_of_job(usage);
  usage.waste = waste_in(usage, settings_.settle);
  // The accounting may have missed much of what a job used before it was killed.
  if (!usage.source.empty() && activity.state != State::finished) usage.waste = 0;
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

std::map<ActivityId, Duration> UseTracker::with_idle_gpus(Duration least) const {
  std::map<ActivityId, Duration> jobs;
  const Time now = clock_.wall();
  const std::lock_guard lock(mutex_);
  for (const auto& [id, job] : running_) {
    if (!job.gpus_idle_since || job.is_suspended) continue;
    const std::vector<NodeMeter>& nodes = job.meter.nodes();
    const auto is_idle_now = [at = now - job.meter.started()](const NodeMeter& node) {
      return node.is_fresh(at) && node.shows_idle_gpus();
    };
    const Duration seen_for =
        std::ranges::min_element(nodes, {}, &NodeMeter::last_at)->last_at - *job.gpus_idle_since;
    // A job that no node lists may be at work under a name that we do not know.
    const bool is_seen = std::ranges::any_of(nodes, &NodeMeter::was_listed);
    if (seen_for >= least && is_seen && std::ranges::all_of(nodes, is_idle_now)) jobs[id] = seen_for;
  }
  return jobs;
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

Usage UseTracker::as_given(const Activity& activity) const {
  Usage usage = activity.usage;
  const Strings nodes = expand_hostlist(activity.nodes);
  if (nodes.empty()) return usage;
  usage.chose_memory = chose_memory(activity);
  usage.node_count = std::ssize(nodes);
  add_site_terms(usage, nodes.front(), activity.partition, *rules_());
  if (usage.gpus == 0 || !usage.gpu_model.empty()) return usage;

  const GpusOnNodes gpus = gpus_on(nodes, nodes_);
  if (!usage.gpus && gpus.are_all_known && gpus.models.empty()) usage.gpus = 0;
  if (usage.gpus > 0) usage.gpu_model = usage.form.gpu_model;
  if (usage.gpus > 0 && gpus.are_all_known && gpus.models.size() == 1) usage.gpu_model = *gpus.models.begin();
  return usage;
}

Count UseTracker::processors_on(const Strings& nodes) const {
  Count sum = 0;
  for (const auto& node : nodes) {
    if (const auto inventory = nodes_.inventory_of(node)) sum += inventory->processors.value_or(0);
  }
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

// Any doubt begins the count again: a round that shows work, that cannot tell, or that follows a silence.
void UseTracker::note_idle_gpus(Followed& job, size_t node, const JobSamples& round, Duration last_round_at) {
  // A job with whole nodes may have GPUs that it never asked for.
  if (job.given.gpus.value_or(0) == 0 || job.given.form.gpus == 0) return;
  if (job.given.gpus <= unwanted_gpus(job.given)) return;
  const NodeMeter& meter = job.meter.nodes()[node];
  const bool follows_last =
      meter.last_at - last_round_at <= 2 * std::min<Duration>(round.interval, 5min) + 1s;
  if (!meter.shows_idle_gpus() || !follows_last || job.is_suspended) {
    job.gpus_idle_since.reset();
  } else if (!job.gpus_idle_since) {
    job.gpus_idle_since = meter.last_at;
  }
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
  // After a restart, the site's rules come later than its jobs.
  add_site_terms(usage, job.meter.nodes().front().node, job.partition, *rules_());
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
