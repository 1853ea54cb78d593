// How long a job would wait. The queue is played forward once with every job running to its limit, and then
// several times with run times drawn from like jobs. What like jobs waited stands for all that we cannot
// see, such as the scheduler's priorities.
#pragma once

#include "service/model/waits/queue_plan.h"
#include "service/model/waits/recent_jobs.h"

namespace besd {

struct WaitQuestion {
  FitQuestion job;
  Nodes allowed_nodes;  // For this job. The other jobs may use all nodes.
  Duration waited{};
};

class Forecast {
 public:
  // The arguments must outlive the forecast. The workload is null if we do not know all of it.
  Forecast(const WaitQuestion& question, const Workload* workload, const Nodes& nodes,
           const SiteRules& rules);

  // Whether the jobs ahead leave the job no room now. Nothing if we cannot tell.
  std::optional<bool> must_wait() const;
  std::optional<ExpectedWait> expected_wait(const RecentJobs& recent);

 private:
  std::vector<double> drawn_waits(const RecentJobs& recent);
  double shortest_wait(const RecentJobs& recent);
  std::vector<double> like_waits(const RecentJobs& recent) const;

  const WaitQuestion& question_;
  const Workload* workload_;
  const std::vector<Demand> demands_;
  QueuePlan plan_;
  std::optional<double> wait_by_limits_;
};

}  // namespace besd
