// The half of SlurmExecutor that tells Slurm things.
#include "common/failure.h"
#include "service/execution/slurm/slurm_executor.h"
#include "service/model/activity/refusal.h"

namespace besd {

namespace {

// Few enough that polls and cancels are not held up; enough to share one commit and one release.
constexpr size_t submit_batch = 32;
constexpr size_t cancel_batch = 1000;

Event failure_to_start(const std::string& why) {
  return {Event::exited, current_time(), Ending::failed(reason::start_failed, why)};
}

}  // namespace

void SlurmExecutor::submit_some() {
  ByAccount batch;
  size_t taken = 0;
  for (auto id = to_submit_.begin(); id != to_submit_.end() && taken < submit_batch; ++id) {
    Tracked& tracked = tracked_.at(*id);
    if (pauses_.paused(tracked.job->activity.account)) continue;
    ++taken;
    batch[tracked.job->activity.account].push_back(&tracked);
  }
  for_each_account("submitting", batch,
                   [this](const auto& account, const auto& jobs) { submit_for(account, jobs); });
  if (taken > 0 && !must_poll_first_) wake();
}

void SlurmExecutor::submit_for(const std::string& account, const std::vector<Tracked*>& jobs) {
  std::vector<SlurmCommands::Submit> submits;
  for (Tracked* tracked : jobs) {
    const Job& job = *tracked->job;
    cluster_.release(job.activity.id);
    try {
      const Steering steering = cluster_.steer(job, with_defaults(job.spec.needs), settings_.policy);
      submits.push_back(
          {&job,
           sbatch_options(job, steering,
                          settings_.project == ProjectUse::none ? "" : name_of(settings_.project)),
           batch_script(job)});
    } catch (const Refusal& refusal) {
      end(*tracked, failure_to_start(refusal.what()));
    }
  }
  std::vector<CommandResult> results;
  try {
    results = slurm_.submit(account, submits);
  } catch (const RunnerRefused& refused) {
    results.assign(submits.size(), {.status = command_not_started, .errors = refused.what()});
  }
  for (size_t i = 0; i < results.size() && i < submits.size(); ++i) {
    const ActivityId id = submits[i].job->activity.id;
    Tracked& tracked = tracked_.at(id);
    const std::string slurm_id(split(trim(results[i].output), ";")[0]);
    if (results[i].status == command_not_started ||
        (results[i].status > 0 && !is_outage(results[i].errors))) {
      end(tracked, failure_to_start(results[i].errors));
      continue;
    }
    if (results[i].status != 0 || !parse_number<Count>(slurm_id))
      fail("sbatch gave no clear answer: {}", results[i].errors);
    tracked = {.job = tracked.job,
               .slurm_id = slurm_id,
               .handed_in = current_time(),
               .alive_at = current_time(),
               .needs_release = true};
    to_submit_.erase(id);
    releases_due_ = true;
    events().report(id, {.waiting_for = "submitted to Slurm", .local_id = slurm_id});
  }
}

void SlurmExecutor::release_held() {
  if (!releases_due_ || !events().flush()) return;
  releases_due_ = false;
  ByAccount held;
  for (auto& entry : tracked_) {
    Tracked& tracked = entry.second;
    if (std::exchange(tracked.needs_release, false) && !tracked.ended &&
        !tracked.job->activity.cancel_requested)
      held[tracked.job->activity.account].push_back(&tracked);
  }
  // Whatever this misses, the next poll finds still held.
  for_each_account("releasing", held, [this](const auto& account, const auto& jobs) {
    Strings ids;
    for (const Tracked* tracked : jobs) ids.push_back(tracked->slurm_id);
    const CommandResult result = slurm_.run_as(account, "scontrol", {"release", join(ids, ",")});
    if (is_outage(result.errors)) fail("{}", result.errors);
  });
}

void SlurmExecutor::send_cancels() {
  ByAccount batch;
  size_t taken = 0;
  while (!to_cancel_.empty() && taken++ < cancel_batch) {
    const auto found = tracked_.find(to_cancel_.extract(to_cancel_.begin()).value());
    if (found == tracked_.end() || found->second.ended) continue;
    Tracked& tracked = found->second;
    if (tracked.slurm_id.empty()) {
      end(tracked, {Event::exited, current_time(), Ending::by_request()});
    } else {
      batch[tracked.job->activity.account].push_back(&tracked);
    }
  }
  // The end is taken from a poll, which also asks again for any job that is still there.
  for_each_account("cancelling", batch, [this](const auto& account, const auto& jobs) {
    Strings ids{"--quiet"};
    for (const Tracked* tracked : jobs) ids.push_back(tracked->slurm_id);
    try {
      const CommandResult result = slurm_.run_as(account, "scancel", ids);
      if (is_outage(result.errors)) fail("{}", result.errors);
    } catch (const RunnerRefused& refused) {
      problems_.failed("acting as " + account, refused.what());
    }
    for (Tracked* tracked : jobs) {
      if (!std::exchange(tracked->cancel_sent, true)) hurry_until_ = current_time() + 10 * one_second;
    }
    if (current_time() < hurry_until_) next_poll_ = std::min(next_poll_, current_time() + 200);
  });
}

}  // namespace besd
