// Deletes old activities. By default only activities with no files go. With jobs.keep_days, all old
// activities go, and their files too. Either way, an activity stays while a waiting job needs it.
#pragma once

#include <atomic>

#include "service/core/service/service_parts.h"

namespace besd {

class Retention {
 public:
  explicit Retention(const ServiceParts& parts) : parts_(parts) {}

  // Takes the next step through the activities that ended before the cutoff. Only one thread may call this
  // function.
  void sweep_on(Time cutoff);
  void stop();

 private:
  bool deletes_files() const { return parts_.settings.activities_kept_for > 0ms; }
  Duration pause_between_sweeps() const;
  void expire(const std::string& account, std::vector<Activity> activities);
  void mark_as_expired(std::vector<Activity>& activities);
  std::vector<ActivityId> remove_folders(const std::string& account, const std::vector<Activity>& activities);
  void remove_records(std::vector<ActivityId> ids);

  const ServiceParts& parts_;
  Activity last_seen_;  // In the sweep that is under way.
  std::optional<SteadyTime> last_sweep_;
  std::atomic<bool> has_left_some_ = false;
  ProblemLog problems_;
  std::stop_source stopping_;

  // Each account's folders are removed on one thread, so that a hung folder holds up no other account.
  Ledger queued_;  // Activities, by account.
  WorkerPool removals_{"removals", 8, 1};
};

}  // namespace besd
