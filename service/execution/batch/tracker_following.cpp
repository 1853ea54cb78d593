// The part of BatchTracker that acts on what a listing, and then a folder, says about one job.
#include "service/execution/batch/job_script.h"
#include "service/execution/batch/tracker.h"

namespace besd {

namespace {

// A cancelled job's folder adds only details, so a slow one does not hold the cancel up for longer.
constexpr Duration cancel_waits_for_folder = 2s;

}  // namespace

void BatchTracker::review(TrackedJob& tracked, const std::vector<const ListedJob*>& copies,
                          SteadyTime listed_at) {
  if (tracked.state() == Tracking::ended) return cancel_live(tracked, copies, "");
  if (tracked.state() != Tracking::following && tracked.state() != Tracking::unsure) return;
  if (tracked.cancel_requested()) cancel_live(tracked, copies, "");
  if (!tracked.job->ours()) return review_foreign(tracked, copies);

  const ListedJob* followed = nullptr;
  for (const ListedJob* copy : copies) {
    if (copy->id == tracked.local_id) followed = copy;
    if (copy->id != tracked.local_id) tracked.may_have_copies = true;
    if (copy->has_ended()) continue;
    tracked.seen_at = listed_at;
    adjust(tracked, *copy);
  }

  const bool is_live = followed != nullptr && !followed->has_ended();
  if (is_live && (copies.size() == 1 || tracked.follows_claimer)) {
    if (tracked.state() == Tracking::unsure) move(tracked, Tracking::following);
    cancel_live(tracked, copies, tracked.local_id);
    follow(tracked, followed->event);
    return;
  }

  const bool is_cancelled = followed != nullptr && followed->event.ending.cancelled;
  if (is_cancelled && tracked.cancel_requested() && !tracked.may_have_copies)
    cancelled_.try_emplace(tracked.id(), parts_.clock.steady() + cancel_waits_for_folder, followed->event);

  Inspection inspection{.from_listing = true};
  for (const ListedJob* copy : copies) inspection.copies.push_back(*copy);
  inspection.closing = closing_for(tracked, inspection.copies, was_dropped(tracked), scheduler_);
  inspect(tracked, std::move(inspection));
}

void BatchTracker::review_foreign(TrackedJob& tracked, const std::vector<const ListedJob*>& copies) {
  if (copies.empty()) {
    end(tracked, {Event::exited, parts_.clock.wall(), ending_of_vanished(tracked, scheduler_)});
  } else if (copies.back()->has_ended()) {
    end(tracked, copies.back()->event);
  } else {
    follow(tracked, copies.back()->event);
  }
}

void BatchTracker::cancel_live(const TrackedJob& tracked, const std::vector<const ListedJob*>& copies,
                               const std::string& spared_id) {
  // A job that is not ours may have been put back in the queue, and is then its owner's affair.
  if (tracked.state() == Tracking::ended && !tracked.may_have_copies) return;
  for (const ListedJob* copy : copies) {
    if (!copy->has_ended() && copy->id != spared_id) cancels_.add(tracked.account(), copy->id);
  }
}

// The event is about a copy that is waiting or running.
void BatchTracker::follow(TrackedJob& tracked, Event event) {
  if (tracked.local_id != event.local_id) tracked.in_state_since = parts_.clock.steady();
  tracked.local_id = event.local_id;
  // A job that is finishing has no nodes left, but has not gone back to the queue.
  if (event.kind == Event::waiting && event.waiting_for.empty()) return;

  if (tracked.job->ours()) event.backend_note = tracked.note_to_store();
  std::string report = fmt::format("{} {} {} {} {} {}", int{event.kind}, event.local_id, event.scheduler_key,
                                   event.nodes, event.waiting_for, event.backend_note);
  if (report == tracked.last_report) return;
  tracked.last_report = std::move(report);
  events_.report(tracked.id(), std::move(event));
}

// Undoes what we ourselves imposed on a waiting copy. A hold that anyone else placed stays.
void BatchTracker::adjust(TrackedJob& tracked, const ListedJob& copy) {
  if (!copy.held_by_user) tracked.awaits_release = false;
  if (copy.event.kind != Event::waiting || tracked.cancel_requested()) return;
  if (tracked.awaits_release) adjustments_.add(tracked.account(), {Adjustment::release, copy.id});

  const bool steered = copy.pinned && parts_.settings.policy != Policy::scheduler;
  if (steered && parts_.clock.steady() - tracked.in_state_since > parts_.settings.steer_for) {
    cluster_.release(tracked.id());
    adjustments_.add(tracked.account(), {Adjustment::unpin, copy.id});
  }
}

// The scheduler lists an ended job for a while. One that is gone sooner was lost in a crash of the scheduler.
bool BatchTracker::was_dropped(const TrackedJob& tracked) const {
  const Duration listed_for = parts_.status.config()->ended_jobs_listed_for;
  if (listed_for == 0ms) return true;
  return tracked.seen_at && poller_.uptime() - *tracked.seen_at < listed_for;
}

void BatchTracker::inspect(TrackedJob& tracked, Inspection inspection) {
  move(tracked, Tracking::inspecting);
  tracked.inspection = std::move(inspection);
  inspections_.add(tracked.account(), tracked.id());
}

void BatchTracker::send_inspections(const AccountTurns<ActivityId>::Batch& batch) {
  std::vector<FolderCheck> checks;
  for (const ActivityId id : batch.items) {
    const TrackedJob& tracked = jobs_.at(id);
    const auto& closing = tracked.inspection.closing;
    checks.push_back({tracked.job->folder(), closing ? closing_note(*closing) : ""});
  }
  auto done = [this, batch](const std::vector<FolderReport>& reports) {
    inspections_.finished(batch.account);
    for (size_t i = 0; i < reports.size(); ++i) {
      TrackedJob* tracked = find(batch.items[i], Tracking::inspecting);
      if (tracked != nullptr)
        act_on(*tracked, conclude(*tracked, reports[i], parts_.clock.wall(), scheduler_));
    }
  };
  parts_.runner.inspect(batch.account, std::move(checks), std::move(done));
}

void BatchTracker::act_on(TrackedJob& tracked, Conclusion conclusion) {
  tracked.inspection = {};
  if (conclusion.folder_claimed) tracked.folder_seen_claimed = true;
  switch (conclusion.kind) {
    case Conclusion::end:
      return end(tracked, std::move(conclusion.event));
    case Conclusion::follow:
      move(tracked, Tracking::following);
      tracked.follows_claimer = conclusion.follows_claimer;
      follow(tracked, std::move(conclusion.event));
      break;
    case Conclusion::look_again:
      move(tracked, Tracking::unsure);
      break;
    case Conclusion::submit:
      if (!tracked.local_id.empty()) {
        log_warning("{} lost job {} before it ran; activity {} is submitted again", scheduler_,
                    tracked.local_id, tracked.id());
      }
      tracked.may_have_copies = true;
      queue_for_submit(tracked);
      if (tracked.cancel_requested()) end_unrun(tracked, Ending::by_request());
      break;
  }
  if (tracked.cancel_requested()) hurry_for_cancel();
}

void BatchTracker::end_overdue_cancels() {
  const SteadyTime now = parts_.clock.steady();
  std::vector<std::pair<ActivityId, Event>> overdue;
  for (const auto& [id, waiting] : cancelled_) {
    if (now >= waiting.first) overdue.emplace_back(id, waiting.second);
  }
  for (auto& [id, event] : overdue) {
    cancelled_.erase(id);
    TrackedJob& tracked = jobs_.at(id);
    const bool undecided = tracked.state() == Tracking::inspecting || tracked.state() == Tracking::unsure;
    if (undecided && !tracked.may_have_copies) end(tracked, std::move(event));
  }
}

}  // namespace besd
