#include "service/execution/batch/tracker.h"

namespace besd {

namespace {

// About as long as a client waits for a cancel to take effect.
constexpr Duration hurry_for = 10s;

}  // namespace

BatchTracker::BatchTracker(BatchParts parts, NodeCache& nodes, EventSink& events)
    : parts_(parts),
      scheduler_(parts.driver.name()),
      events_(events),
      cluster_(nodes),
      poller_(parts, *this) {}

void BatchTracker::recover(const std::shared_ptr<const Job>& job) {
  const Activity& activity = job->activity;
  TrackedJob tracked(job, job->ours() ? Tracking::unsure : Tracking::following);
  tracked.local_id = activity.local_id;
  tracked.may_have_copies = job->ours() && activity.backend_note != batch_note::one_copy;
  tracked.awaits_release = activity.backend_note == batch_note::awaits_release;
  // Only the wall clock spans a restart. If it has gone back, the job's age is unknown.
  const Duration age = parts_.clock.wall() - activity.submitted;
  if (age >= 0ms) tracked.seen_at = poller_.uptime() - age;
  jobs_.emplace(activity.id, std::move(tracked));
}

void BatchTracker::start(const std::shared_ptr<const Job>& job) {
  const Activity& activity = job->activity;
  if (jobs_.contains(activity.id)) return;
  TrackedJob tracked(job, job->ours() ? Tracking::unsubmitted : Tracking::following);
  tracked.local_id = activity.local_id;
  jobs_.emplace(activity.id, std::move(tracked));
  if (job->ours()) submits_.add(activity.account, activity.id);
  // A job that we discovered had no id yet when its nodes were published.
  if (activity.phase == Phase::executing) cluster_.add_activity(activity.id, activity.nodes);
}

void BatchTracker::cancel(const std::shared_ptr<const Job>& job) {
  start(job);
  TrackedJob& tracked = jobs_.at(job->activity.id);
  tracked.job = job;
  hurry_until_ = parts_.clock.steady() + hurry_for;
  switch (tracked.state()) {
    case Tracking::unsubmitted:
    case Tracking::submitting:
      end_unrun(tracked, Ending::by_request());
      break;
    case Tracking::following:
      // After an outage the id may be another job's, so then the cancel waits for a listing.
      if (poller_.in_contact()) cancels_.add(tracked.account(), tracked.local_id);
      break;
    case Tracking::unsure:
      hurry_for_cancel();
      break;
    case Tracking::inspecting:
    case Tracking::ended:
      break;
  }
}

void BatchTracker::forget(ActivityId id) {
  TrackedJob* tracked = find(id, Tracking::ended);
  if (tracked == nullptr) return;
  tracked->forgotten = true;
  // One that may have other copies stays for a while, so that they are cancelled when they turn up.
  if (!tracked->may_have_copies) jobs_.erase(id);
}

void BatchTracker::step() {
  const SteadyTime now = parts_.clock.steady();
  poller_.step();
  end_overdue_cancels();
  while (const auto batch = inspections_.next(now)) send_inspections(*batch);
  if (!poller_.in_contact()) return;
  while (const auto batch = cancels_.next(now)) send_cancels(*batch);
  while (const auto batch = adjustments_.next(now)) send_adjustments(*batch);
  while (const auto batch = submits_.next(now)) send_submits(*batch);
}

// Null if the job has gone or moved on, as it may have while a command was under way.
TrackedJob* BatchTracker::find(ActivityId id, Tracking state) {
  const auto found = jobs_.find(id);
  if (found == jobs_.end() || found->second.state() != state) return nullptr;
  return &found->second;
}

void BatchTracker::move(TrackedJob& tracked, Tracking next) {
  if (tracked.state() == Tracking::unsubmitted) submits_.remove(tracked.account(), tracked.id());
  if (tracked.state() == Tracking::inspecting) inspections_.remove(tracked.account(), tracked.id());
  tracked.move_to(next, poller_.polls_begun());
}

void BatchTracker::queue_for_submit(TrackedJob& tracked) {
  move(tracked, Tracking::unsubmitted);
  tracked.local_id.clear();
  tracked.awaits_release = false;
  cluster_.release(tracked.id());
  submits_.add(tracked.account(), tracked.id());
}

void BatchTracker::end(TrackedJob& tracked, Event event) {
  move(tracked, Tracking::ended);
  tracked.in_state_since = parts_.clock.steady();
  cancelled_.erase(tracked.id());
  cluster_.release(tracked.id());
  event.kind = Event::exited;
  events_.report(tracked.id(), std::move(event));
}

// For a job that has no copy that we know of.
void BatchTracker::end_unrun(TrackedJob& tracked, const Ending& ending) {
  if (tracked.state() == Tracking::submitting) tracked.may_have_copies = true;
  if (!ending.cancelled) tracked.refusal = ending;
  if (tracked.may_have_copies) {
    inspect(tracked, {.closing = ending});
  } else {
    end(tracked, {Event::exited, parts_.clock.wall(), ending});
  }
}

void BatchTracker::hurry_for_cancel() {
  if (poller_.in_contact() && parts_.clock.steady() < hurry_until_) poller_.hurry();
}

}  // namespace besd
