// Asks the scheduler for all jobs and nodes at an interval, however many clients there are.
//
// One poll is under way at a time. Once the list of jobs has come, the poll waits only a moment for the rest,
// so a slow command holds up nothing but its own news. The poller lives on the tracker's thread.
#pragma once

#include <set>

#include "service/execution/batch/detail_reader.h"
#include "service/execution/batch/site_reader.h"

namespace besd {

// When a list of jobs was asked for.
struct LookStamp {
  Count poll = 0;  // Polls are counted as they begin.
  SteadyTime began;
  Count config_poll = 0;  // The settings that we had were read after this poll had begun.
};

struct JobListing {
  LookStamp look;
  std::vector<ListedJob> jobs;
  // For accounts whose jobs are hidden from us, and were listed as that account. Nothing if that listing
  // failed.
  std::map<std::string, std::optional<LookStamp>> own_looks;
  bool leaves_out_nodes = false;  // The listing is from an early poll of a large cluster.

  // Nothing if the account's jobs may be hidden, so that an absence proves nothing.
  std::optional<LookStamp> look_at(const std::string& account) const;
};

class PollListener {
 public:
  virtual ~PollListener() = default;
  virtual std::set<std::string> accounts_with_jobs() const = 0;
  // `nodes` is absent if the nodes are slow to come. take_nodes() then gives the nodes later.
  virtual void take_listing(JobListing listing, std::optional<std::vector<ListedNode>> nodes) = 0;
  virtual void take_nodes(std::vector<ListedNode> nodes) = 0;
  virtual void lose_contact() = 0;
};

class Poller {
 public:
  Poller(BatchParts parts, PollListener& listener)
      : parts_(parts), listener_(listener), site_(parts), details_(parts) {}

  // Begins a poll if one is due, and ends a poll that has waited long enough.
  void step();
  // Brings the next poll forward, for someone who waits. A poll that is under way ends first.
  void hurry();
  // Reads the scheduler's settings now, since a change in the settings may explain what a listing lacks.
  void read_config();

  Count polls_begun() const { return polls_begun_; }
  // Whether the last poll was answered.
  bool in_contact() const { return in_contact_; }
  bool has_lost_contact() const { return has_lost_contact_; }
  // Grows whenever the scheduler may have restarted.
  Count era() const { return era_; }
  bool sees_all_jobs() const;

 private:
  struct OwnListing {
    LookStamp look;
    std::vector<ListedJob> jobs;
  };

  // The steps of one poll, in order.
  void begin();
  void take_config(SchedulerConfig config, Count poll);
  void list_jobs();
  void list_hidden_jobs();
  void list_jobs_of(const std::string& account);
  void read_site();
  void count_answer(Count poll);
  void deliver_if_ready();
  void give_up(const QueryFailure& failure);
  SteadyTime one_interval_from_now() const;
  void schedule_next(SteadyTime unless_hurried);

  const BatchParts parts_;
  PollListener& listener_;
  SiteReader site_;
  DetailReader details_;
  ProblemLog problems_;

  std::optional<JobListing> listing_;     // Of the poll under way.
  std::optional<SteadyTime> deliver_by_;  // Set once the poll has the list of jobs.
  size_t answers_awaited_ = 0;            // To what the poll asked after the list of jobs.
  Count polls_begun_ = 0;
  Count era_ = 1;
  bool in_contact_ = false;
  bool has_lost_contact_ = false;  // Unlike !in_contact_, false until a poll has failed.
  bool is_hurried_ = false;
  bool has_seen_others_jobs_ = false;  // So the scheduler hides none from us, even if it keeps jobs private.
  SteadyTime next_poll_ = SteadyTime::min();

  size_t node_count_ = 0;
  SteadyTime nodes_due_ = SteadyTime::min();

  bool is_reading_config_ = false;
  Count config_poll_ = 0;
  SteadyTime config_expires_ = SteadyTime::min();

  // These members can outlast the poll that filled them.
  std::set<std::string> accounts_asked_;
  std::map<std::string, OwnListing> own_listings_;
  std::optional<std::vector<ListedNode>> nodes_;
};

}  // namespace besd
