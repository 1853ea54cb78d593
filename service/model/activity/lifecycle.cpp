#include "service/model/activity/lifecycle.h"

#include <csignal>
#include <cstring>

#include <fmt/core.h>

namespace besd {

namespace {

void end_activity(Activity& activity, bool cancelled, Time at) {
  activity.phase = Phase::ended;
  activity.ended = std::max(at, activity.started.value_or(activity.submitted));
  if (cancelled) activity.reason = {};
  activity.state = cancelled                      ? State::cancelled
                   : activity.reason.code.empty() ? State::finished
                                                  : State::failed;
}

// Enters the first phase, from `phase` on, that the activity has. BES has no way back from
// Running, so a job that has staged in waits for its turn as Running.
void enter(Activity& activity, Phase phase, Time at) {
  const auto has = [&](Phase candidate, Step step) {
    return phase <= candidate && (activity.steps & step) != 0;
  };
  if (has(Phase::awaiting_files, awaits_files)) {
    activity.phase = Phase::awaiting_files;
    activity.reason = {reason::waiting, "waiting for files to be uploaded"};
  } else if (has(Phase::staging_in, stages_in)) {
    activity.phase = Phase::staging_in;
    activity.state = State::running;
  } else if (has(Phase::queued, executes)) {
    activity.phase = Phase::queued;
    activity.reason = {reason::waiting, "waiting for its turn"};
  } else if (has(Phase::staging_out, stages_out)) {
    activity.phase = Phase::staging_out;
    activity.state = State::running;
  } else {
    end_activity(activity, false, at);
  }
}

// A job that ran and failed still has output worth staging out.
bool may_have_output(const Event& event) {
  const std::string& code = event.ending.failure.code;
  return code.empty() ||
         (event.kind == Event::exited && code != reason::start_failed && code != reason::lost);
}

void finish_phase(Activity& activity, const Event& event, Phase next) {
  if (activity.reason.code == reason::waiting) activity.reason = {};
  if (event.ending.exit_code) activity.exit_code = event.ending.exit_code;
  if (const Reason& failure = event.ending.failure; activity.reason.code.empty()) {
    activity.reason = failure;
  } else if (!failure.code.empty()) {
    activity.reason.text += "; then " + failure.text;
  }
  // A job that ends by itself just as it is terminated keeps its true result, if nothing was left to do.
  const bool more_to_do =
      next <= Phase::queued || (next == Phase::staging_out && (activity.steps & stages_out) != 0);
  const bool cancelled = event.ending.cancelled || (activity.cancel_requested && more_to_do);
  if (cancelled || !may_have_output(event)) {
    end_activity(activity, cancelled, event.at);
  } else {
    enter(activity, next, event.at);
  }
}

void apply_execution(Activity& activity, const Event& event) {
  if (!event.nodes.empty()) activity.nodes = event.nodes;
  if (!event.local_id.empty()) activity.local_id = event.local_id;
  if (!event.scheduler_key.empty()) activity.scheduler_key = event.scheduler_key;
  // A scheduler's clock has whole seconds, which could put the start before the submission.
  if (event.started_at) activity.started = std::max(*event.started_at, activity.submitted);
  if (event.usage.processors) activity.usage.processors = event.usage.processors;

  if (event.kind == Event::waiting) {
    // Only a job submitted straight to the scheduler is ever put back in the queue.
    if (activity.phase == Phase::executing && activity.owner.kind != Owner::Kind::account) return;
    if (activity.phase == Phase::executing) activity.state = State::pending;
    activity.phase = Phase::queued;
    activity.started.reset();
    if (!event.waiting_for.empty()) activity.reason = {reason::waiting, event.waiting_for};
  } else if (event.kind == Event::started) {
    activity.phase = Phase::executing;
    activity.state = State::running;
    activity.reason = {};
  } else {
    activity.usage = {activity.usage.processors, std::nullopt, event.usage.user_time, event.usage.system_time,
                      event.usage.peak_memory_bytes};
    if (activity.started) activity.usage.wall_time = std::max<Time>(0, event.at - *activity.started);
    finish_phase(activity, event, Phase::staging_out);
  }
}

}  // namespace

Ending Ending::exited(int code) {
  if (code == 0) return {0};
  return {code, {reason::exit_code, fmt::format("the job exited with code {}", code)}};
}

Ending Ending::signalled(int signal) {
  if (signal == SIGXCPU) return failed(reason::time_limit, "the job used up its processor time");
  const char* name = sigabbrev_np(signal);
  return failed(reason::signal, fmt::format("the job was killed by signal {} (SIG{})", signal,
                                            name != nullptr ? name : "RT"));
}

Ending Ending::out_of_time(Count seconds) {
  return failed(reason::time_limit, "the job reached its wall-time limit of " +
                                        human_duration(static_cast<std::int64_t>(seconds)));
}

std::optional<std::string> Activity::sub_state() const {
  if (phase == Phase::staging_in) return "Staging-In";
  if (phase == Phase::executing) return "Executing";
  if (phase == Phase::staging_out) return "Staging-Out";
  return std::nullopt;
}

void begin_lifecycle(Activity& activity, const JobSpec& spec) {
  activity.steps =
      (spec.awaited_files.empty() ? 0U : awaits_files) | (spec.executable.empty() ? 0U : executes);
  for (const Transfer& transfer : spec.transfers) {
    if (!transfer.source.empty()) activity.steps |= stages_in;
    if (!transfer.target.empty() || transfer.delete_at_end) activity.steps |= stages_out;
  }
  enter(activity, Phase::awaiting_files, activity.submitted);
}

void apply(Activity& activity, const Event& event) {
  if (activity.has_ended()) return;
  switch (event.kind) {
    case Event::cancel:
      activity.cancel_requested = true;
      if (activity.phase == Phase::awaiting_files) end_activity(activity, true, event.at);
      break;
    case Event::awaited:
      if (activity.phase == Phase::awaiting_files) finish_phase(activity, event, Phase::staging_in);
      break;
    case Event::staged_in:
      if (activity.phase == Phase::staging_in) finish_phase(activity, event, Phase::queued);
      break;
    case Event::staged_out:
      if (activity.phase == Phase::staging_out) finish_phase(activity, event, Phase::ended);
      break;
    case Event::waiting:
    case Event::started:
    case Event::exited:
      if (activity.phase == Phase::queued || activity.phase == Phase::executing)
        apply_execution(activity, event);
      break;
  }
}

}  // namespace besd
