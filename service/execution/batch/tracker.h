// Sees jobs through a batch scheduler, each at most once, whatever crashes or goes unanswered.
//
// The job's script claims its folder before anything else, so a second copy does nothing. Whenever a listing
// shows anything but the one expected copy, the folder is read, and conclusion.h decides.
//
// The tracker never waits and has no thread. One thread makes every call, the runner's callbacks included.
#pragma once

#include "service/core/engine/executor.h"
#include "service/execution/batch/account_turns.h"
#include "service/execution/batch/cluster.h"
#include "service/execution/batch/conclusion.h"
#include "service/execution/batch/poller.h"

namespace besd {

class BatchTracker : private PollListener {
 public:
  BatchTracker(BatchParts parts, NodeCache& nodes, EventSink& events);

  // For a job from before this start, which the scheduler may have already.
  void recover(const std::shared_ptr<const Job>& job);
  void start(const std::shared_ptr<const Job>& job);
  void cancel(const std::shared_ptr<const Job>& job);
  void forget(ActivityId id);

  // Begins whatever is due. Call it after any other call, and often.
  void step();
  size_t tracked_count() const { return jobs_.size(); }

 private:
  using CopiesByActivity = std::map<ActivityId, std::vector<const ListedJob*>>;
  enum class Adjustment { release, unpin };
  using AdjustmentOf = std::pair<Adjustment, std::string>;  // With the scheduler's id.

  // tracker.cpp: orders, and the moves that every part makes.
  TrackedJob* find(ActivityId id, Tracking state);
  void move(TrackedJob& tracked, Tracking next);
  void queue_for_submit(TrackedJob& tracked);
  void end(TrackedJob& tracked, Event event);
  void end_unrun(TrackedJob& tracked, const Ending& ending);
  void hurry_for_cancel();

  // tracker_commands.cpp: telling the scheduler things.
  void send_submits(const AccountTurns<ActivityId>::Batch& batch);
  void take_submit_result(const std::string& account, ActivityId id, const CommandResult* result);
  void send_cancels(const AccountTurns<std::string>::Batch& batch);
  void send_adjustments(const AccountTurns<AdjustmentOf>::Batch& batch);
  void log_outcome(const std::string& subject, const CommandResult& result);

  // tracker_listings.cpp: finding each job in a listing.
  std::set<std::string> accounts_with_jobs() const override;
  void take_listing(SchedulerListing listing) override;
  void lose_contact() override;
  bool is_copy(const ListedJob& row, const TrackedJob& tracked) const;
  CopiesByActivity match(const std::vector<ListedJob>& rows,
                         std::vector<const ListedJob*>& foreign_jobs) const;
  void discover(const std::vector<const ListedJob*>& foreign_jobs);
  void publish_nodes(std::vector<ListedNode> nodes, const CopiesByActivity& copies);

  // tracker_following.cpp: what to do about what was found.
  void review(TrackedJob& tracked, const std::vector<const ListedJob*>& copies, SteadyTime listed_at);
  void review_foreign(TrackedJob& tracked, const std::vector<const ListedJob*>& copies);
  void cancel_live(const TrackedJob& tracked, const std::vector<const ListedJob*>& copies,
                   const std::string& spared_id);
  void follow(TrackedJob& tracked, Event event);
  void adjust(TrackedJob& tracked, const ListedJob& copy);
  bool was_dropped(const TrackedJob& tracked) const;
  void inspect(TrackedJob& tracked, Inspection inspection);
  void send_inspections(const AccountTurns<ActivityId>::Batch& batch);
  void act_on(TrackedJob& tracked, Conclusion conclusion);
  void end_overdue_cancels();

  const BatchParts parts_;
  const std::string scheduler_;  // Its name, for messages.
  EventSink& events_;
  Cluster cluster_;
  Poller poller_;
  ProblemLog problems_;

  std::map<ActivityId, TrackedJob> jobs_;
  std::set<std::string> listed_keys_;  // Of the last listing. The engine has heard of them all.

  // Batches share one start of bes-runner, and are small enough that turns come round quickly.
  AccountTurns<ActivityId> submits_{16, 8};
  AccountTurns<AdjustmentOf> adjustments_{16, 2};
  AccountTurns<std::string> cancels_{1000, 8};  // By the scheduler's ids.
  AccountTurns<ActivityId> inspections_{500, 8};

  // Jobs that the scheduler has cancelled, with when to stop waiting for their folders, and their ends.
  std::map<ActivityId, std::pair<SteadyTime, Event>> cancelled_;
  SteadyTime hurry_until_ = SteadyTime::min();
};

}  // namespace besd
