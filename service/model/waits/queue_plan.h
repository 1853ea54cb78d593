// Plays a cluster's queue forward, to find when one more job would start. Times are seconds from now.
#pragma once

#include <functional>

#include "service/model/activity/activity.h"
#include "service/model/waits/timetable.h"

namespace besd {

// The nodes are listed less often than the jobs, so they may lack a job that started within this time.
constexpr Duration nodes_lag_by = 15s;

struct WaitingJob {
  Activity activity;
  Requirements needs;
  // The scheduler has had its chance to start the job. So any room that we see now is of no use to the job.
  bool is_passed_over = false;
};

// The jobs that a further job must share the nodes with.
struct Workload {
  std::vector<Activity> running;
  std::vector<WaitingJob> waiting;  // The first in line comes first.
  bool backfills = false;           // A job may start before an earlier job that it does not delay.
};

class QueuePlan {
 public:
  // How long a job runs in all, given its limit and how long it has run.
  using RunTime = std::function<double(const Activity& job, double limit, double elapsed)>;

  // The arguments must outlive the plan.
  QueuePlan(const Workload& workload, const Nodes& nodes, const SiteRules& rules, Time now);

  // The job starts `for_ever` if it finds no room. Nothing once the plan has used up the work that one
  // question may cost.
  std::optional<double> start_of(const std::vector<Demand>& job, const RunTime& run_time);
  // Whether the job would start if the cluster had no other jobs.
  bool starts_alone(const std::vector<Demand>& job) const;

 private:
  // What one running job holds of one node.
  struct Share {
    size_t job = 0;
    Amounts amounts;
  };
  struct Occupied {
    const Node* node = nullptr;
    std::vector<Share> shares;
    Amounts unexplained;  // Allocated, but to no job that we know of.
    bool has_ended_job = false;
  };

  void find_shares();
  void settle(Occupied& occupied, const std::set<ActivityId>& running) const;
  void book_reservations(Timetable& timetable) const;
  void book_running(Timetable& timetable, const RunTime& run_time) const;
  const std::vector<Demand>& demands_of(const WaitingJob& job);

  const Workload& workload_;
  const Nodes& nodes_;
  const SiteRules& rules_;
  const Time now_;
  std::vector<Occupied> occupied_;
  std::map<std::string, std::vector<Demand>> demands_by_request_;
  std::map<ActivityId, const std::vector<Demand>*> demands_by_job_;
  Count work_done_ = 0;
};

}  // namespace besd
