// What the jobs that ran lately say about others: how long a job really runs, and how long it waits.
// All lengths are in seconds.
#pragma once

#include "service/model/activity/activity.h"

namespace besd {

class RecentJobs {
 public:
  // The jobs have started, and the newest comes first.
  RecentJobs(const std::vector<Activity>& jobs, Time now);

  // How long the job may run in all, with one figure for each like job that ran longer than `elapsed`.
  // Empty if too few like jobs are known.
  std::vector<double> run_times_like(const Activity& job, double limit, double elapsed) const;
  // In rising order, how much longer than `waited` the latest jobs of about this size had to wait. Empty if
  // too few are known.
  std::vector<double> waits_like(const Requested& size, const Strings& partitions, double waited) const;

 private:
  struct RunTime {
    double length = 0;
    double limit = 0;
  };
  using RunTimes = std::vector<RunTime>;
  struct Wait {
    Requested size;
    std::string partition;
    double seconds = 0;
  };

  void add_run_time(const Activity& ended, double length);
  static std::vector<double> scaled_to(const RunTimes& runs, double limit);

  std::map<std::pair<std::string, std::string>, RunTimes> by_account_and_name_;
  std::map<std::string, RunTimes> by_account_;
  RunTimes of_all_;
  std::vector<Wait> waits_;
};

}  // namespace besd
