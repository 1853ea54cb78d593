#include "service/model/waits/recent_jobs.h"

#include <algorithm>
#include <cmath>

namespace besd {

namespace {

constexpr Duration waits_tell_for = 24h;
// A job that started sooner found room at once, and says nothing about a job that finds none.
constexpr double shortest_telling_wait = 3;
constexpr size_t fewest_namesakes = 3;
constexpr size_t fewest_other_runs = 8;
constexpr size_t fewest_longer_runs = 3;
constexpr size_t most_runs_kept = 100;
// A job with a much shorter or longer limit is another kind of job.
constexpr double like_limits_differ_by = 3;
constexpr size_t fewest_like_waits = 3;
constexpr size_t most_like_waits = 20;

bool is_about_as_large(const Requested& one, const Requested& other) {
  const std::int64_t processors = one.processors.value_or(1);
  const std::int64_t others = other.processors.value_or(1);
  return processors <= 2 * others && others <= 2 * processors && (one.gpus > 0) == (other.gpus > 0);
}

}  // namespace

RecentJobs::RecentJobs(const std::vector<Activity>& jobs, Time now) {
  for (const Activity& job : jobs) {
    if (!job.started || job.is_array() || job.withdrawn) continue;
    const double waited = in_seconds(*job.started - job.queued.value_or(job.submitted));
    if (waited >= shortest_telling_wait && now - *job.started < waits_tell_for)
      waits_.push_back({job.requested, job.partition, waited});
    if (job.usage.wall_time && job.state != State::cancelled)
      add_run_time(job, in_seconds(*job.usage.wall_time));
  }
}

void RecentJobs::add_run_time(const Activity& ended, double length) {
  const auto limit = ended.usage.time_limit ? ended.usage.time_limit : ended.requested.wall_time;
  const RunTime run{length,
                    limit && *limit > 0s ? in_seconds(*limit) : std::numeric_limits<double>::infinity()};
  for (RunTimes* runs :
       {&by_account_and_name_[{ended.account, ended.name}], &by_account_[ended.account], &of_all_}) {
    if (runs->size() < most_runs_kept) runs->push_back(run);
  }
}

// The runs with a like limit, each as the same part of this limit.
std::vector<double> RecentJobs::scaled_to(const RunTimes& runs, double limit) {
  std::vector<double> times;
  for (const RunTime& run : runs) {
    if (run.limit > limit * like_limits_differ_by || limit > run.limit * like_limits_differ_by) continue;
    times.push_back(std::isfinite(limit) ? std::min(limit, run.length / run.limit * limit) : run.length);
  }
  return times;
}

std::vector<double> RecentJobs::run_times_like(const Activity& job, double limit, double elapsed) const {
  const auto namesakes = by_account_and_name_.find({job.account, job.name});
  const auto accounts = by_account_.find(job.account);
  std::vector<double> times;
  if (namesakes != by_account_and_name_.end()) times = scaled_to(namesakes->second, limit);
  if (times.size() < fewest_namesakes) {
    // Without a limit, nothing relates this job to jobs of other names.
    if (!std::isfinite(limit)) return {};
    if (accounts != by_account_.end()) times = scaled_to(accounts->second, limit);
    if (times.size() < fewest_other_runs) times = scaled_to(of_all_, limit);
    if (times.size() < fewest_other_runs) return {};
  }
  std::erase_if(times, [&](double time) { return time <= elapsed; });
  if (times.size() < fewest_longer_runs) return {};
  return times;
}

std::vector<double> RecentJobs::waits_like(const Requested& size, const Strings& partitions,
                                           double waited) const {
  std::vector<double> waits;
  for (const Wait& wait : waits_) {
    const bool is_in_partition = partitions.empty() || contains(partitions, wait.partition);
    if (is_in_partition && wait.seconds > waited && is_about_as_large(size, wait.size))
      waits.push_back(wait.seconds - waited);
    if (waits.size() == most_like_waits) break;
  }
  if (waits.size() < fewest_like_waits) return {};
  std::ranges::sort(waits);
  return waits;
}

}  // namespace besd
