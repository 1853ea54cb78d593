// The jobs that wait to be submitted, and whose turn it is.
//
// A trouble holds up only the jobs that would meet the same trouble: a submit limit holds up one lane, and an
// unknown error holds up one job. Each account finds out for itself that the queue is full, since a site's
// filter can say so to just one account. Whatever waits is tried again with one command, however many jobs
// there are.
#pragma once

#include "service/execution/batch/account_turns.h"
#include "service/model/activity/activity.h"

namespace besd {

class SubmitQueue {
 public:
  using Batch = AccountTurns<ActivityId>::Batch;

  void add(const Job& job, SteadyTime not_before = SteadyTime::min());
  void remove(ActivityId id);

  // The batch counts as under way until finished() is called for the batch's account.
  std::optional<Batch> next(SteadyTime now);
  void finished(const std::string& account) { turns_.finished(account); }
  void pause(const std::string& account, SteadyTime until) { turns_.pause(account, until); }

  // What came of a submit. A failure may be a limit or a full queue as well.
  void note_success(const Job& job);
  void note_failure(const Job& job) { turns_.allow_overlap(job.activity.account, false); }
  void note_limit(const Job& job, std::string why, SteadyTime retry_at);
  void note_full_queue(const Job& job, std::string why, SteadyTime retry_at);

  // What the job waits for. Empty if the job waits only for its turn.
  std::string obstacle_for(const Job& job) const;

 private:
  // A scheduler counts its limits by some of these fields.
  struct LaneName {
    std::string account;
    std::string partition;
    std::string project;
    std::string quality_of_service;
    auto operator<=>(const LaneName&) const = default;
  };

  struct Lane {
    std::set<ActivityId> jobs;  // The jobs are also in turns_, unless the lane is closed.
    std::string limit;          // The scheduler's words, until a job from this lane is taken again.
    std::optional<SteadyTime> closed_until;
  };

  struct Entry {
    LaneName lane;
    SteadyTime not_before;
  };

  struct WaitForRoom {
    std::string why;
    int times_passed_over = 0;  // The very next submit, another account's, was taken.

    // The queue is full for this account alone, so nobody else should wait for this account.
    bool is_singled_out() const { return times_passed_over >= 3; }
  };

  static LaneName lane_of(const Job& job);
  void enter_lane(ActivityId id, const LaneName& name);
  void reopen_what_is_due(SteadyTime now);

  std::map<ActivityId, Entry> entries_;
  std::map<std::string, std::set<ActivityId>> in_order_;  // By account, the jobs whose order matters.
  std::set<std::pair<SteadyTime, ActivityId>> delayed_;   // These jobs are in no lane yet.
  std::map<LaneName, Lane> lanes_;                        // Only the lanes that have jobs.
  // Batches share one start of bes-runner, and are small enough that turns come round quickly.
  AccountTurns<ActivityId> turns_{16, 16};

  // By account, until one of the account's jobs is taken.
  std::map<std::string, WaitForRoom> waits_for_room_;
  std::string last_without_room_;  // Empty if a job has been taken since.
  SteadyTime full_until_ = SteadyTime::min();
  SteadyTime crowded_until_ = SteadyTime::min();
  SteadyTime last_began_;
};

}  // namespace besd
