// The part of BatchTracker that tells the scheduler things. Only a submit's answer is believed.
// What became of any other command is taken from a listing, which also has it sent again.
#include "service/execution/batch/tracker.h"
#include "service/model/activity/refusal.h"

namespace besd {

void BatchTracker::send_submits(const AccountTurns<ActivityId>::Batch& batch) {
  const auto config = parts_.status.config();
  std::vector<ActivityId> ids;
  std::vector<AccountCommand> commands;
  for (const ActivityId id : batch.items) {
    TrackedJob& tracked = jobs_.at(id);
    const Job& job = *tracked.job;
    try {
      const Requirements needs = config->with_defaults(job.spec.needs);
      const Placement placement = cluster_.place(job, needs, parts_.settings.policy, parts_.clock.steady());
      commands.push_back({parts_.driver.submit(job, placement), tracked.job});
    } catch (const std::exception& error) {
      end_unrun(tracked, Ending::failed(reason::start_failed, error.what()));
      continue;
    }
    ids.push_back(id);
    move(tracked, Tracking::submitting);
    tracked.seen_at = poller_.uptime();
  }
  if (ids.empty()) return submits_.finished(batch.account);

  auto done = [this, account = batch.account, ids](const CommandRunner::Results& results) {
    submits_.finished(account);
    for (size_t i = 0; i < ids.size(); ++i)
      take_submit_result(account, ids[i], i < results.size() ? &results[i] : nullptr);
  };
  parts_.runner.run(Purpose::submit, batch.account, std::move(commands), std::move(done));
}

// The result is null if the command was not started.
void BatchTracker::take_submit_result(const std::string& account, ActivityId id,
                                      const CommandResult* result) {
  TrackedJob* tracked = find(id, Tracking::submitting);
  // It was cancelled meanwhile. The next listing shows any copy, which is then cancelled too.
  if (tracked == nullptr) return hurry_for_cancel();
  if (result == nullptr) return queue_for_submit(*tracked);

  const std::string subject = "submitting as " + account;
  const auto local_id = result->status == 0 ? parts_.driver.submitted_id(result->output) : std::nullopt;
  if (local_id) {
    problems_.worked(subject);
    move(*tracked, Tracking::following);
    follow(*tracked, {.waiting_for = "submitted to " + scheduler_, .local_id = *local_id});
    return;
  }

  const ErrorClass error = class_of(*result, parts_.driver);
  if (error == ErrorClass::refused)
    return end_unrun(*tracked, Ending::failed(reason::start_failed, result->errors));

  problems_.failed(subject, result->errors.empty() ? "the answer held no job id" : result->errors);
  submits_.pause(account, parts_.clock.steady() + 3 * parts_.settings.poll_interval);
  if (result->status != command_not_reached) tracked->may_have_copies = true;
  if (error == ErrorClass::later) {
    queue_for_submit(*tracked);
  } else {
    move(*tracked, Tracking::unsure);
  }
}

void BatchTracker::send_cancels(const AccountTurns<std::string>::Batch& batch) {
  auto done = [this, account = batch.account](const CommandRunner::Results& results) {
    cancels_.finished(account);
    log_outcome("cancelling as " + account, results.back());
    hurry_for_cancel();
  };
  parts_.runner.run(Purpose::cancel, batch.account, {{parts_.driver.cancel(batch.items)}}, std::move(done));
}

void BatchTracker::send_adjustments(const AccountTurns<AdjustmentOf>::Batch& batch) {
  std::vector<AccountCommand> commands;
  for (const auto& [adjustment, local_id] : batch.items) {
    if (adjustment == Adjustment::release) commands.push_back({parts_.driver.release(local_id)});
    if (adjustment == Adjustment::unpin) commands.push_back({parts_.driver.unpin(local_id)});
  }
  auto done = [this, account = batch.account](const CommandRunner::Results& results) {
    adjustments_.finished(account);
    log_outcome("changing waiting jobs as " + account, results.back());
  };
  parts_.runner.run(Purpose::submit, batch.account, std::move(commands), std::move(done));
}

void BatchTracker::log_outcome(const std::string& subject, const CommandResult& result) {
  if (result.status == 0) {
    problems_.worked(subject);
  } else {
    problems_.failed(subject, result.errors);
  }
}

}  // namespace besd
