// The promises that a schedule checks once all has settled.
#include "tests/simulation/schedule.h"

namespace besd::simulation {

namespace {

void require(bool holds, const char* otherwise, const std::string& subject) {
  if (!holds) throw Violation(fmt::format("{}: {}", otherwise, subject));
}

std::string_view outcome_of(const Activity& activity) {
  if (activity.state == State::finished) return "outcome: finished";
  if (activity.state == State::cancelled) return "outcome: cancelled";
  if (activity.reason.code == reason::exit_code) return "outcome: exit code";
  if (activity.reason.code == reason::start_failed) return "outcome: refused";
  if (activity.reason.code == reason::lost) return "outcome: lost";
  if (activity.reason.code == reason::preempted) return "outcome: preempted";
  return "outcome: killed";
}

}  // namespace

void Schedule::judge() {
  for (const auto& [id, accepted] : accepted_) {
    const auto activity = store_.activity(id);
    require(activity.has_value(), "an accepted job is not in the store", accepted.folder);
    judge_job(activity.value_or(Activity()), accepted);
  }

  std::set<std::string> outside_jobs;
  for (const ActivityId id : store_.find({}, unbounded)) {
    if (accepted_.contains(id)) continue;
    const Activity activity = find_activity(store_, id);
    world_.record("outcome: an outside job is shown");
    require(activity.name.empty(), "a copy of our job was taken for an outside one", activity.name);
    require(outside_jobs.insert(activity.scheduler_key).second, "an outside job is shown twice",
            activity.scheduler_key);
  }
}

void Schedule::judge_job(const Activity& activity, const Accepted& accepted) {
  const Folder& truth = scheduler_.folder(folder_of_attempt(accepted.folder, activity.attempt()));
  world_.record(outcome_of(activity));
  for (std::int64_t attempt = 0; attempt < activity.attempt(); ++attempt) {
    const Folder& earlier = scheduler_.folder(folder_of_attempt(accepted.folder, attempt));
    world_.record("outcome: a retry");
    require(earlier.runs <= 1, "an attempt ran twice", accepted.folder);
    require(earlier.killed, "a job was retried though its node had not failed", accepted.folder);
  }
  require(truth.runs <= 1, "a job ran twice", accepted.folder);
  require(truth.runs + truth.runs_again == accepted.runs_at_end, "a job ran after its activity had ended",
          accepted.folder);
  require(is_explained(activity, accepted), "a job's end is not what happened", accepted.folder);
}

bool Schedule::is_explained(const Activity& activity, const Accepted& accepted) {
  const Folder& truth = scheduler_.folder(folder_of_attempt(accepted.folder, activity.attempt()));
  const std::string& code = activity.reason.code;
  if (activity.state == State::finished) return truth.exit_code == 0;
  if (activity.state == State::cancelled) return accepted.cancel_acknowledged || truth.cancelled_by_operator;
  if (code == reason::exit_code) return truth.exit_code && truth.exit_code == activity.exit_code;
  if (code == reason::node_failure) return truth.killed;
  if (code == reason::preempted) return truth.preempted;
  if (code == reason::signal) return truth.cancelled_by_operator && !truth.exit_code;
  if (code == reason::start_failed) return truth.refused && truth.runs == 0;

  // What is left is "lost". A job that left its result is never that.
  if (code != reason::lost) return false;
  // Only the scheduler learns a script's result.
  if (truth.is_of_script && (truth.result_was_forgotten || truth.dropped)) return true;
  if (truth.exit_code) return false;
  if (truth.killed || truth.cancelled_by_operator) return true;
  // A dropped job is submitted again, unless so long may have passed that it could have been cancelled.
  const bool is_old = accepted.ended_at - accepted.submitted_at >= ended_jobs_listed_for;
  return truth.dropped && (is_old || clock_was_stepped_);
}

}  // namespace besd::simulation
