#include "service/execution/batch/conclusion.h"

#include "service/execution/batch/job_script.h"

namespace besd {

namespace {

using Copies = std::vector<ListedJob>;

// Of the copies that have ended, or of those that have not: the one with that id, or else the first.
const ListedJob* choose_copy(const Copies& copies, bool ended, const std::string& preferred_id) {
  const ListedJob* chosen = nullptr;
  for (const ListedJob& copy : copies) {
    if (copy.has_ended() != ended) continue;
    if (chosen == nullptr || copy.id == preferred_id) chosen = &copy;
  }
  return chosen;
}

const ListedJob* live_copy(const TrackedJob& tracked, const Copies& copies) {
  return choose_copy(copies, false, tracked.local_id);
}

const ListedJob* ended_copy(const TrackedJob& tracked, const Copies& copies) {
  return choose_copy(copies, true, tracked.local_id);
}

// The notes name it, unless they are not written yet or come from a script of store format 1.
const ListedJob* claiming_copy(const TrackedJob& tracked, const ScriptNotes& notes) {
  const Copies& copies = tracked.inspection.copies;
  if (!notes.copy_id.empty()) {
    const auto named = std::ranges::find(copies, notes.copy_id, &ListedJob::id);
    return named != copies.end() ? &*named : nullptr;
  }
  const auto followed = std::ranges::find(copies, tracked.local_id, &ListedJob::id);
  if (notes.started_at && followed != copies.end()) return &*followed;
  if (const ListedJob* live = live_copy(tracked, copies)) return live;
  return ended_copy(tracked, copies);
}

Conclusion end_as(const TrackedJob& tracked, const Ending& ending, Time now) {
  const ListedJob* copy = ended_copy(tracked, tracked.inspection.copies);
  Event event = copy != nullptr ? copy->event : Event{Event::exited, now};
  event.ending = ending;
  return {Conclusion::end, event};
}

// The claiming copy may have reached the scheduler after the listing was made, and be running now.
// So only a listing made after we saw the claim can show that the job is lost.
Conclusion end_after_second_look(const TrackedJob& tracked, const Ending& ending, Time now) {
  if (!tracked.folder_seen_claimed) return {Conclusion::look_again};
  return end_as(tracked, ending, now);
}

// The script knows better why a job failed, but only the scheduler knows what it did to the job.
Event combine(const ListedJob& copy, const Event& noted) {
  Event event = copy.event;
  if (copy.ended_by_itself) event.ending = noted.ending;
  event.at = noted.at;
  event.started_at = noted.started_at;
  event.usage.user_time = noted.usage.user_time;
  event.usage.system_time = noted.usage.system_time;
  return event;
}

Conclusion from_claim(const TrackedJob& tracked, const ScriptNotes& notes, Time now,
                      const std::string& scheduler) {
  if (!tracked.inspection.from_listing) return {Conclusion::look_again};
  const ListedJob* copy = claiming_copy(tracked, notes);
  if (copy == nullptr) {
    if (!notes.end) return end_after_second_look(tracked, ending_of_vanished(tracked, scheduler), now);
    Event event = *notes.end;
    event.local_id = notes.copy_id;
    if (tracked.cancel_requested() && !event.ending.exit_code) event.ending = Ending::by_request();
    return {Conclusion::end, event};
  }
  if (!copy->has_ended()) {
    const bool is_claimer = notes.started_at && copy->event.kind == Event::started;
    return {.kind = Conclusion::follow, .event = copy->event, .follows_claimer = is_claimer};
  }
  if (notes.end) return {Conclusion::end, combine(*copy, *notes.end)};
  if (copy->event.ending.exit_code != cannot_claim_status) return {Conclusion::end, copy->event};
  const char* why = "an earlier start of the job left no word of how it ended";
  return end_after_second_look(tracked, Ending::failed(reason::lost, why), now);
}

// The notes of a closed folder keep a cancel or a refusal. Any other end is better known from the listing.
Conclusion from_closed(const TrackedJob& tracked, const Ending& noted, Time now) {
  if (noted.failure.code != reason::lost) return end_as(tracked, noted, now);
  return end_as(tracked, tracked.inspection.closing.value_or(noted), now);
}

// No claim was seen. The folder is unclaimed, missing or unreadable.
Conclusion without_claim(const TrackedJob& tracked, FolderReport::Kind folder, Time now,
                         const std::string& scheduler) {
  const Inspection& inspection = tracked.inspection;
  if (const ListedJob* live = live_copy(tracked, inspection.copies)) return {Conclusion::follow, live->event};
  // The folder could not be closed, and never can be.
  if (inspection.closing) return end_as(tracked, *inspection.closing, now);
  // If the scheduler once had the job, only an unclaimed folder proves that it has not run.
  if (folder == FolderReport::unclaimed || tracked.local_id.empty()) return {Conclusion::submit};
  return end_as(tracked, ending_of_vanished(tracked, scheduler), now);
}

}  // namespace

Ending ending_of_vanished(const TrackedJob& tracked, const std::string& scheduler) {
  if (tracked.cancel_requested()) return Ending::by_request();
  return Ending::failed(reason::lost,
                        scheduler + " no longer knows the job, and left no word of how it ended");
}

std::optional<Ending> closing_for(const TrackedJob& tracked, const Copies& copies, bool dropped,
                                  const std::string& scheduler) {
  // We cancel no copy before the folder is claimed unless asked to, so this end is the job's own.
  if (const ListedJob* ended = ended_copy(tracked, copies)) {
    if (ended->event.ending.exit_code != cannot_claim_status) return ended->event.ending;
    return Ending::failed(
        reason::start_failed,
        "the node cannot write in the job's folder; jobs.folder must be on a shared file system");
  }
  if (!copies.empty()) return std::nullopt;
  if (tracked.cancel_requested()) return Ending::by_request();
  if (tracked.refusal) return tracked.refusal;
  if (tracked.local_id.empty() || dropped) return std::nullopt;
  // It may have been cancelled and then forgotten, so it must not be submitted again.
  return ending_of_vanished(tracked, scheduler);
}

Conclusion conclude(const TrackedJob& tracked, const FolderReport& folder, Time now,
                    const std::string& scheduler) {
  if (folder.kind == FolderReport::away) return {Conclusion::look_again};
  if (folder.kind != FolderReport::claimed) return without_claim(tracked, folder.kind, now, scheduler);
  const ScriptNotes notes = read_script_notes(folder.notes, tracked.job->spec, now, scheduler);
  if (notes.closed) return from_closed(tracked, *notes.closed, now);
  Conclusion conclusion = from_claim(tracked, notes, now, scheduler);
  conclusion.folder_claimed = true;
  return conclusion;
}

}  // namespace besd
