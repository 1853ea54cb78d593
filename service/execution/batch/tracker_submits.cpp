// The part of BatchTracker that hands jobs to the scheduler. A job fails here only for a lasting refusal.
// It waits out anything else, and its reason says what it waits for.
#include "common/failure.h"
#include "service/execution/batch/tracker.h"

namespace besd {

namespace {

// The same unknown error for this long, from a scheduler that answers polls, is taken for a refusal.
constexpr Duration unknown_error_borne_for = 30min;

Duration retry_interval(const BatchSettings& settings) {
  return std::clamp<Duration>(settings.poll_interval, 1s, 10s);
}

void back_off(SubmitHistory& history, SteadyTime now, Duration shortest, Duration longest) {
  history.backoff = std::clamp(2 * history.backoff, shortest, longest);
  history.not_before = now + history.backoff;
}

}  // namespace

void BatchTracker::queue_for_submit(TrackedJob& tracked) {
  move(tracked, Tracking::unsubmitted);
  tracked.local_id.clear();
  tracked.hold.forget_copies();
  tracked.subarray_id.clear();
  tracked.scheduler_key.clear();
  tracked.unsent_changes.reset();
  tracked.harmless_restarts = 0;
  tracked.absence.reset();
  cluster_.release(tracked.id());
  await_turn(tracked, tracked.submits.not_before);
}

void BatchTracker::await_turn(const TrackedJob& tracked, SteadyTime not_before) {
  if (!tracked.hold.is_held()) submits_.add(*tracked.job, not_before);
}

// For a job that the scheduler does not have yet.
void BatchTracker::explain_wait(TrackedJob& tracked) {
  if (tracked.hold.is_held() && tracked.hold.needs_confirming())
    report(tracked, {.waiting_for = hold_confirmation});
  if (tracked.hold.is_held()) return;
  std::string obstacle = submits_.obstacle_for(*tracked.job);
  if (poller_.has_lost_contact()) obstacle = "waiting for " + scheduler_ + " to answer";
  if (const std::string hung = folder_obstacle_for(tracked); !hung.empty()) obstacle = hung;
  if (!obstacle.empty()) report(tracked, {.waiting_for = std::move(obstacle)});
}

std::string BatchTracker::folder_obstacle_for(const TrackedJob& tracked) const {
  return parts_.mounts != nullptr ? parts_.mounts->obstacle_for(*tracked.job) : "";
}

// A job's submit may have begun before its folder was known to hang, so this covers every job that has no
// copy yet.
void BatchTracker::explain_hung_folders() {
  const SteadyTime now = parts_.clock.steady();
  if (now < folders_reviewed_until_) return;
  folders_reviewed_until_ = now + 1s;
  for (auto& [id, tracked] : jobs_) {
    const bool has_no_copy = tracked.local_id.empty() && tracked.job->activity.phase == Phase::queued;
    if (!has_no_copy || tracked.state() == Tracking::ended || tracked.hold.is_held()) continue;
    if (std::string obstacle = folder_obstacle_for(tracked); !obstacle.empty()) {
      report(tracked, {.waiting_for = std::move(obstacle)});
    } else if (MountWatch::is_obstacle(tracked.reported ? tracked.reported->waiting_for
                                                        : tracked.job->activity.reason.text)) {
      report(tracked, {.waiting_for = waiting_for_its_turn});
    }
  }
}

void BatchTracker::send_submits(const JobBatch& batch) {
  struct Sent {
    std::vector<ActivityId> ids;
    Subarray subarray;
    ActivityId array = 0;
  };
  std::vector<Sent> all_sent;
  std::vector<AccountCommand> commands;
  for (const ActivityId id : batch.items) {
    // The job may have been submitted with an earlier element of its array.
    TrackedJob* first = find(id, Tracking::unsubmitted);
    if (first == nullptr) continue;
    // A submit on a folder that hangs would only take a thread from the other jobs.
    if (!folder_obstacle_for(*first).empty()) {
      await_turn(*first, parts_.clock.steady() + 1s);
      continue;
    }
    if (!arrays_.take_room(*first)) continue;
    Sent sent{.subarray = arrays_.subarray_from(*first), .array = first->job->activity.parent.value_or(0)};
    for (const auto& element : sent.subarray.elements) sent.ids.push_back(element.second);
    if (sent.ids.empty()) sent.ids = {id};
    try {
      commands.push_back(submit_command(*first, sent.subarray));
    } catch (const std::exception& error) {
      if (is_transient(error)) {
        await_turn(*first, parts_.clock.steady() + retry_interval(parts_.settings));
      } else {
        for (const ActivityId one : sent.ids)
          end_unrun(jobs_.at(one), Ending::failed(reason::start_failed, error.what()));
      }
      continue;
    }
    for (const ActivityId one : sent.ids) {
      move(jobs_.at(one), Tracking::submitting);
      jobs_.at(one).seen = {parts_.clock.steady(), poller_.era(),
                            /*was_waiting=*/!sent.subarray.elements.empty()};
    }
    all_sent.push_back(std::move(sent));
  }
  if (all_sent.empty()) return submits_.finished(batch.account);

  auto done = [this, account = batch.account, all_sent](const Dispatcher::Results& results) {
    submits_.finished(account);
    for (size_t i = 0; i < all_sent.size(); ++i) {
      const auto& [ids, subarray, array] = all_sent[i];
      const CommandResult* result = i < results.size() ? &results[i] : nullptr;
      if (result != nullptr && !subarray.elements.empty())
        arrays_.resize_subarrays(array, ids.size(), *result);
      for (const ActivityId id : ids) take_submit_result(id, result, subarray);
    }
  };
  parts_.dispatcher.run(Purpose::submit, batch.account, std::move(commands), std::move(done));
}

AccountCommand BatchTracker::submit_command(TrackedJob& tracked, Subarray subarray) {
  const auto job = std::make_shared<const Job>(tracked.job->whole());
  const bool is_subarray = !subarray.elements.empty();
  // We cannot tell where a job would fit if it has options that only the scheduler understands.
  const bool may_steer = tracked.submits.may_steer && !unsteered_accounts_.contains(tracked.account()) &&
                         !is_subarray && !job->spec.has_untyped_needs();
  const SchedulerConfig& config = *parts_.status.config();
  require_own_cluster(job->spec, config);
  const Policy policy = may_steer ? parts_.settings.policy : Policy::scheduler;
  Placement placement = cluster_.place(*job, *parts_.status.rules(), policy, parts_.clock);
  if (job->spec.longest_row > 0) {
    for (const auto& [index, id] : subarray.elements) subarray.rows[index] = tracked.job->read_row(id);
  }
  placement.subarray = std::move(subarray);
  tracked.steering = Steering::to(placement.node);
  SubmitCommand submit = parts_.driver.submit(*job, placement, config);
  // The elements of a subarray make their own folders as they start.
  return {std::move(submit.command), is_subarray ? std::make_shared<const Job>(job->array()) : job,
          std::move(submit.setup)};
}

// The result is null if the command was not started.
void BatchTracker::take_submit_result(ActivityId id, const CommandResult* result, const Subarray& subarray) {
  TrackedJob* tracked = find(id, Tracking::submitting);
  // The job was cancelled meanwhile. The next listing shows any copy, which is then cancelled too.
  if (tracked == nullptr) return hurry_for_cancel();
  if (result == nullptr) return queue_for_submit(*tracked);

  auto local_id = result->status == 0 ? parts_.driver.submitted_id(result->output) : std::nullopt;
  if (local_id) {
    if (!subarray.elements.empty())
      local_id =
          parts_.driver.element_id(*local_id, tracked->job->activity.array_index.value() - subarray.offset);
    if (tracked->hold.is_held()) adjustments_.add(tracked->account(), {Adjustment::hold, *local_id});
    problems_.worked("submitting as " + tracked->account());
    submits_.note_success(*tracked->job);
    tracked->submits = {.may_steer = tracked->submits.may_steer};
    move(*tracked, Tracking::following);
    follow(*tracked, {.waiting_for = "submitted to " + scheduler_, .local_id = *local_id});
    if (subarray.elements.empty()) watch_for_end(*tracked);
    return;
  }

  submits_.note_failure(*tracked->job);
  const CommandError error = error_of(*result, parts_.driver);
  const std::string words = words_of(*result);
  if (error.kind == ErrorClass::refused) return take_refusal(*tracked, words);
  // A command that was stopped, or that tries again by itself, may have got through after all.
  const bool did_nothing = result->status == command_not_reached || error.obstacle == Obstacle::submit_limit;
  if (!did_nothing) tracked->may_have_copies = true;
  if (error.obstacle == Obstacle::unknown) return take_unknown_error(*tracked, words);
  take_obstacle(*tracked, error, words);
}

void BatchTracker::take_refusal(TrackedJob& tracked, const std::string& words) {
  if (tracked.steering.kind != Steering::to_node)
    return end_unrun(tracked, Ending::failed(reason::start_failed, words));
  // The scheduler may have refused only our choice of node.
  tracked.submits.may_steer = false;
  queue_for_submit(tracked);
}

void BatchTracker::take_unknown_error(TrackedJob& tracked, const std::string& words) {
  const SteadyTime now = parts_.clock.steady();
  SubmitHistory& history = tracked.submits;
  if (history.unknown_error != words) history.unknown_since = now;
  history.unknown_error = words;
  if (now - history.unknown_since >= unknown_error_borne_for)
    return end_unrun(tracked, Ending::failed(reason::start_failed, words));

  back_off(history, now, retry_interval(parts_.settings), 5min);
  problems_.failed("submitting as " + tracked.account(), words);
  move(tracked, Tracking::unsure);
  report(tracked, {.waiting_for = "waiting to submit it again after an unclear answer: " + words});
}

void BatchTracker::take_obstacle(TrackedJob& tracked, CommandError error, const std::string& words) {
  const SteadyTime retry_at = parts_.clock.steady() + retry_interval(parts_.settings);
  tracked.submits.unknown_error.clear();
  // If only this job cannot get through, the account's other jobs must get past this job.
  if (error.obstacle == Obstacle::no_contact)
    back_off(tracked.submits, parts_.clock.steady(), retry_interval(parts_.settings), 30s);
  if (error.kind == ErrorClass::later) {
    queue_for_submit(tracked);
  } else {
    move(tracked, Tracking::unsure);
  }

  std::string why;
  if (error.obstacle == Obstacle::submit_limit) {
    why = fmt::format("waiting for room under {}'s submit limit: {}", scheduler_, words);
    submits_.note_limit(*tracked.job, why, retry_at);
  } else if (error.obstacle == Obstacle::queue_full) {
    why = fmt::format("waiting for room, since {}'s queue is full: {}", scheduler_, words);
    submits_.note_full_queue(*tracked.job, why, retry_at);
  } else {
    why = fmt::format("waiting for {} to answer: {}", scheduler_, words);
    submits_.pause(tracked.account(), retry_at);
  }
  if (error.obstacle != Obstacle::submit_limit) problems_.failed("submitting as " + tracked.account(), words);
  report(tracked, {.waiting_for = std::move(why)});
}

}  // namespace besd
