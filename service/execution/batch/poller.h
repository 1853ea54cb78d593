// Asks the scheduler for all jobs and nodes at an interval, however many clients there are.
// One poll is under way at a time, and gives a whole listing or none. It lives on the tracker's thread.
#pragma once

#include <set>

#include "common/log.h"
#include "service/execution/batch/command_runner.h"
#include "service/execution/batch/scheduler_status.h"
#include "service/execution/batch/settings.h"

namespace besd {

// What a tracker and its poller work with. Tests replace the first three.
struct BatchParts {
  const Clock& clock;
  const BatchDriver& driver;
  CommandRunner& runner;
  SchedulerStatus& status;
  const BatchSettings& settings;
};

struct SchedulerListing {
  Count number = 0;  // Polls are counted as they begin.
  SteadyTime began;  // On the clock of Poller::uptime.
  std::vector<ListedJob> jobs;
  std::vector<ListedNode> nodes;
  std::set<std::string> unseen_accounts;  // Their jobs may be hidden, so an absence proves nothing.
};

class PollListener {
 public:
  virtual ~PollListener() = default;
  virtual std::set<std::string> accounts_with_jobs() const = 0;
  virtual void take_listing(SchedulerListing listing) = 0;
  virtual void lose_contact() = 0;
};

class Poller {
 public:
  Poller(BatchParts parts, PollListener& listener) : parts_(parts), listener_(listener) {}

  // Begins a poll if one is due.
  void step();
  // Brings the next poll forward, for someone who waits for a cancel.
  void hurry();

  Count polls_begun() const { return polls_begun_; }
  // Whether the last poll was answered.
  bool in_contact() const { return in_contact_; }
  // A steady clock that stands still while the scheduler is known to be down, and so forgets no job.
  SteadyTime uptime() const { return parts_.clock.steady() - downtime_; }

 private:
  struct Failure {
    std::string text;
    bool scheduler_is_down = false;
  };

  template <class Result>
  void ask(const std::string& account, Query<Result> query, std::function<void(Result)> answered,
           std::function<void(const Failure&)> failed);
  template <class Result>
  void ask_or_give_up(Query<Result> query, std::function<void(Result)> answered);

  // The steps of one poll, in order.
  void read_config();
  void list_jobs();
  void list_hidden_jobs();
  void list_jobs_of(const std::string& account);
  void list_nodes();
  void succeed();
  void give_up(const Failure& failure);
  void schedule_next();

  const BatchParts parts_;
  PollListener& listener_;
  ProblemLog problems_;

  std::optional<SchedulerListing> listing_;  // Of the poll under way.
  size_t accounts_awaited_ = 0;
  Count polls_begun_ = 0;
  bool in_contact_ = false;
  bool hurried_ = false;
  SteadyTime next_poll_ = SteadyTime::min();
  SteadyTime config_expires_ = SteadyTime::min();
  SteadyTime began_at_;
  std::optional<SteadyTime> last_found_down_;  // Only if the last poll found it so.
  SteadyTime::duration downtime_{};
};

}  // namespace besd
