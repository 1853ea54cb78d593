// The part of BatchTracker that reads and closes jobs' folders, and acts on what conclusion.h makes of the
// folders.
#include "service/execution/batch/job_script.h"
#include "service/execution/batch/tracker.h"

namespace besd {

namespace {

void seek_claimer(TrackedJob& tracked, const std::string& id) {
  tracked.has_sought_claimer = true;
  // The id goes into commands, beside other jobs' ids.
  if (id.find_first_not_of("0123456789_") != std::string::npos ||
      !parse_number<Count>(split(id, "_").front()))
    return;
  tracked.local_id = id;
  tracked.absence.reset();
}

}  // namespace

void BatchTracker::inspect(TrackedJob& tracked, Inspection inspection) {
  const SteadyTime now = parts_.clock.steady();
  const auto waited = now - tracked.files_awaited_since.value_or(now);
  inspection.may_wait = !tracked.cancel_requested() && waited < parts_.settings.file_wait;
  move(tracked, Tracking::inspecting);
  tracked.inspection = std::move(inspection);
  inspections_.add(tracked.account(), tracked.id());
}

void BatchTracker::send_inspections(const JobBatch& batch) {
  std::vector<FolderCheck> checks;
  checks.reserve(batch.items.size());
  for (const ActivityId id : batch.items) checks.push_back(check_for(jobs_.at(id)));
  auto done = [this, batch](const std::vector<FolderReport>& reports) {
    inspections_.finished(batch.account);
    for (size_t i = 0; i < reports.size(); ++i) {
      TrackedJob* tracked = find(batch.items[i], Tracking::inspecting);
      if (tracked != nullptr)
        act_on(*tracked, conclude(*tracked, reports[i], parts_.clock.wall(), parts_.driver));
    }
  };
  parts_.dispatcher.inspect(batch.account, std::move(checks), std::move(done));
}

void BatchTracker::act_on(TrackedJob& tracked, Conclusion conclusion) {
  tracked.inspection = {};
  if (conclusion.folder_claimed) tracked.folder_seen_claimed = true;
  switch (conclusion.kind) {
    case Conclusion::end:
      if (conclusion.leaves_copy) tracked.may_have_copies = true;
      return end(tracked, std::move(conclusion.event));
    case Conclusion::follow:
      move(tracked, Tracking::following);
      tracked.follows_claimer = conclusion.follows_claimer;
      tracked.harmless_restarts = conclusion.restarts;
      follow(tracked, std::move(conclusion.event));
      break;
    case Conclusion::wait_for_files:
      move(tracked, Tracking::unsure);
      if (!tracked.files_awaited_since) tracked.files_awaited_since = parts_.clock.steady();
      report(tracked, {.kind = Event::started,
                       .at = parts_.clock.wall(),
                       .waiting_for = "it has ended, and its files have yet to appear on this machine"});
      break;
    case Conclusion::look_again:
      move(tracked, Tracking::unsure);
      if (!conclusion.copy_to_seek.empty()) seek_claimer(tracked, conclusion.copy_to_seek);
      break;
    case Conclusion::submit:
      if (!tracked.local_id.empty()) {
        log_warning("{} lost its job {} before it ran; besd's job {} is submitted again", scheduler_,
                    tracked.local_id, tracked.id());
      }
      tracked.may_have_copies = true;
      queue_for_submit(tracked);
      if (tracked.cancel_requested()) end_unrun(tracked, Ending::by_request());
      break;
  }
  if (tracked.cancel_requested()) hurry_for_cancel();
}

// A cancel claims the folder itself, without waiting for the scheduler.
void BatchTracker::send_closings(const JobBatch& batch) {
  const std::string note = closing_note(Ending::by_request());
  std::vector<ActivityId> ids;
  std::vector<FolderCheck> checks;
  for (const ActivityId id : batch.items) {
    const auto found = jobs_.find(id);
    if (found == jobs_.end() || found->second.state() == Tracking::ended) continue;
    ids.push_back(id);
    const Job& job = *found->second.job;
    checks.push_back({.folder = job.folder(), .closing_note = note, .attempt = job.activity.attempt()});
  }
  if (ids.empty()) return closings_.finished(batch.account);

  auto done = [this, account = batch.account, ids, note](const std::vector<FolderReport>& reports) {
    closings_.finished(account);
    for (size_t i = 0; i < reports.size(); ++i) {
      const auto found = jobs_.find(ids[i]);
      if (found == jobs_.end() || found->second.state() == Tracking::ended || reports[i].notes != note)
        continue;
      found->second.folder_closed = true;
      const Event cancelled{Event::exited, parts_.clock.wall(), Ending::by_request()};
      cancelled_.try_emplace(ids[i], parts_.clock.steady() + cancel_waits_for_details, cancelled);
    }
  };
  parts_.dispatcher.inspect(batch.account, std::move(checks), std::move(done));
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
    if (tracked.folder_closed) {
      // The job's copy can do nothing, and is cancelled when a listing shows the copy.
      tracked.may_have_copies = true;
      end(tracked, std::move(event));
    } else if (undecided && !tracked.may_have_copies) {
      end(tracked, std::move(event));
    }
  }
}

}  // namespace besd
