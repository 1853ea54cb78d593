// Joins what nodes report to the jobs that run on them. A sample changes no activity and writes nothing, and
// so wakes nobody. Any thread may call a UseTracker, and no call holds the lock for long.
#pragma once

#include <mutex>
#include <unordered_map>

#include "dynattrs/cache/node_cache.h"
#include "service/core/history/saved_meters.h"
#include "service/model/placement/site.h"

namespace besd {

class UseTracker {
 public:
  using RulesSource = std::function<std::shared_ptr<const SiteRules>()>;

  UseTracker(const UseSettings& settings, const NodeCache& nodes, RulesSource rules, const Clock& clock)
      : settings_(settings), nodes_(nodes), rules_(std::move(rules)), clock_(clock) {}

  // Told of every change. `saved` is from before a restart.
  void follow(const Activity& activity, std::optional<JobMeter> saved = {});
  // A node can speak only of the jobs that run on it. Gives the jobs that leave a GPU idle on the node.
  std::vector<ActivityId> take(const std::string& node, const JobSamples& round);

  // For an activity whose run has just ended.
  void complete_usage(Activity& activity) const;
  // A running activity gets its usage up to now. Any other activity has its usage already.
  Activity with_usage(Activity activity) const;
  std::optional<Usage> usage_so_far(ActivityId id) const;
  // Nothing if the job is not running, and its meter has been saved.
  std::optional<JobMeter> meter_of(ActivityId id) const;
  std::vector<ActivityId> running_wasters(unsigned kinds) const;
  // The running jobs whose GPUs have all done nothing for at least this long, each with for how long. Every
  // one of a job's nodes must have shown that in every round, up to now.
  std::map<ActivityId, Duration> with_idle_gpus(Duration least) const;

  // Each call passes over some more of the running jobs, and judges them again in case their nodes are
  // silent. Gives the meters that are due to be saved, and ended jobs' meters until release() takes them.
  std::vector<MeterToSave> review(bool all_are_due);
  void release(const std::vector<MeterToSave>& saved);
  size_t meter_count() const;

  static constexpr size_t reviewed_at_once = 500;

 private:
  struct Followed {
    ActivityId id = 0;
    Time submitted;
    JobMeter meter;
    Usage given;
    std::string partition;
    Strings names;
    std::optional<Duration> gpus_idle_since;  // From the job's start.
    bool is_suspended = false;
    bool has_unsaved_samples = false;
    Time saved_at;
  };
  struct Place {
    Followed* job;
    size_t node;
  };

  Usage as_given(const Activity& activity) const;
  Count processors_on(const Strings& nodes) const;
  bool has_impossible_time(const Activity& activity) const;
  bool chose_memory(const Activity& activity) const;
  static void note_idle_gpus(Followed& job, size_t node, const JobSamples& round, Duration last_round_at);
  void stop_following(ActivityId id);
  Usage usage_at(const Followed& job, Time now) const;
  void judge(const Followed& job, Time now);

  const UseSettings& settings_;
  const NodeCache& nodes_;
  const RulesSource rules_;
  const Clock& clock_;

  mutable std::mutex mutex_;  // Guards all below.
  std::map<ActivityId, Followed> running_;
  std::unordered_map<std::string, std::vector<Place>> by_node_;
  std::map<ActivityId, unsigned> waste_;  // Of the running jobs that have any waste.
  std::map<ActivityId, MeterToSave> ended_;
  ActivityId last_reviewed_ = 0;
};

}  // namespace besd
