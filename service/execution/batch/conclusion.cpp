#include "service/execution/batch/conclusion.h"

#include "service/execution/batch/job_script.h"

namespace besd {

namespace {

using Copies = std::vector<ListedJob>;

// Among the ended copies, or the live copies if `ended` is false, gives the copy with `preferred_id`, or else
// the first.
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

// The notes name the claiming copy, unless the notes are not written yet or come from a script of store
// format 1.
const ListedJob* claiming_copy(const TrackedJob& tracked, const ScriptNotes& notes) {
  const Copies& copies = tracked.inspection.copies;
  if (!notes.copy_id.empty()) {
    const auto named = std::ranges::find(copies, notes.copy_id, &ListedJob::id);
    return named != copies.end() ? &*named : nullptr;
  }
  const auto followed = std::ranges::find(copies, tracked.local_id, &ListedJob::id);
  if (notes.has_begun && followed != copies.end()) return &*followed;
  if (const ListedJob* live = live_copy(tracked, copies)) return live;
  return ended_copy(tracked, copies);
}

Conclusion end_as(const TrackedJob& tracked, const Ending& ending, Time now) {
  const ListedJob* copy = ended_copy(tracked, tracked.inspection.copies);
  Event event = copy != nullptr ? copy->event : Event{Event::exited, now};
  event.ending = ending;
  return {Conclusion::end, event};
}

// The program runs only after the script has left its notes, so an exit code without notes is not the
// program's.
Ending ending_without_notes(const Ending& listed) {
  const std::string& code = listed.failure.code;
  if (!listed.exit_code && code != reason::start_failed) return listed;
  const std::string said = code.empty() ? "something else ran in its place" : listed.failure.text;
  return Ending::failed(
      reason::start_failed,
      "the job's script did not begin (" + said +
          "). Check that the folder of its -o and -e files exists, and that the node can see its working "
          "directory, "
          "its input and jobs.folder; a job in a folder that the nodes do not share needs --fresh");
}

// All that a claimed folder tells.
struct Evidence {
  ScriptNotes notes;
  std::optional<Ending> cause;  // From the scheduler's messages.
  Time now;
  std::string scheduler;
};

// The claiming copy may have reached the scheduler after the listing was made, and be running now.
// So only a listing made after we saw the claim can show that the job is lost.
Conclusion end_after_second_look(const TrackedJob& tracked, const Ending& ending, Time now) {
  if (!tracked.folder_seen_claimed) return {Conclusion::look_again};
  return end_as(tracked, ending, now);
}

// With the script's times and usage, if the script got as far as noting them.
Conclusion end_as_noted(const Evidence& evidence, const Ending& ending) {
  const ScriptNotes& notes = evidence.notes;
  Event event =
      notes.end.value_or(notes.result.value_or(Event{.at = evidence.now, .started_at = notes.started_at}));
  event.local_id = evidence.notes.copy_id;
  event.ending = ending;
  return {Conclusion::end, event};
}

bool ran_to_its_own_end(const Evidence& evidence) {
  return evidence.notes.end && !evidence.notes.was_stopped && !evidence.cause;
}

// A job that was interfered with may still have exited by itself.
Ending with_exit_code(Ending ending, std::optional<int> exit_code) {
  if (!ending.cancelled) ending.exit_code = exit_code;
  return ending;
}

// A scheduler's state can be as vague as "failed" or "cancelled" where the scheduler's message to the job is
// not.
Ending with_exact_cause(const Ending& ending, const std::optional<Ending>& cause) {
  if (!cause || cause->cancelled) return ending;
  const std::string& code = ending.failure.code;
  const bool is_vague =
      ending.cancelled || code == reason::signal || code == reason::exit_code || code == reason::start_failed;
  return is_vague ? with_exit_code(*cause, ending.exit_code) : ending;
}

// The script knows better why a job failed, but only the scheduler knows what the scheduler did to the job.
Ending ending_by_both(const ListedJob& copy, const Ending& noted, const Evidence& evidence) {
  if (!copy.ended_by_itself) return with_exit_code(copy.event.ending, noted.exit_code);
  const bool has_lost_a_child = evidence.cause && evidence.cause->failure.code == reason::out_of_memory;
  if (has_lost_a_child) return with_exit_code(*evidence.cause, noted.exit_code);
  // A program may take SIGTERM for a warning, and still finish.
  return evidence.notes.was_stopped && noted.exit_code == 0 ? Ending::exited(0) : noted;
}

// A spare copy can have the id of a copy that the scheduler has lost.
bool may_be_spare(const TrackedJob& tracked, const ListedJob& copy) {
  return tracked.may_have_copies && copy.event.ending.exit_code == cannot_claim_status;
}

Conclusion from_ended_copy(const TrackedJob& tracked, const ListedJob& copy, const Evidence& evidence) {
  Event event = copy.event;
  if (const auto& noted = evidence.notes.end) {
    event.ending = ending_by_both(copy, noted->ending, evidence);
    event.at = noted->at;
    event.started_at = noted->started_at;
    event.usage.user_time = noted->usage.user_time;
    event.usage.system_time = noted->usage.system_time;
    event.usage.peak_memory_with_cache_bytes = noted->usage.peak_memory_with_cache_bytes;
    event.counts_all_steps = noted->counts_all_steps;
  } else if (evidence.notes.has_handed_over && !may_be_spare(tracked, copy)) {
    // The scheduler has seen the user's own script end, and counts in whole seconds.
    if (evidence.notes.started_at) event.started_at = evidence.notes.started_at;
    event.at = std::max(event.at, event.started_at.value_or(event.at));
  } else if (event.ending.exit_code && tracked.inspection.may_wait) {
    // A script that exits has written its notes.
    return {Conclusion::wait_for_files};
  } else if (event.ending.exit_code == cannot_claim_status) {
    const char* why = "an earlier start of the job left no word of how it ended";
    const Ending ending =
        tracked.cancel_requested() ? Ending::by_request() : Ending::failed(reason::lost, why);
    return end_after_second_look(tracked, ending, evidence.now);
  }
  if (!tracked.cancel_requested()) event.ending = with_exact_cause(event.ending, evidence.cause);
  return {Conclusion::end, event};
}

// The end that the folder shows beyond doubt, whatever the scheduler may yet say.
std::optional<Ending> certain_end(const TrackedJob& tracked, const Evidence& evidence) {
  if (const auto& result = evidence.notes.result) return with_exact_cause(result->ending, evidence.cause);
  const std::optional<Event>& noted = evidence.notes.end;
  if (!noted) return std::nullopt;
  if (tracked.cancel_requested() && (evidence.notes.was_stopped || !noted->ending.exit_code))
    return Ending::by_request();
  if (ran_to_its_own_end(evidence)) return noted->ending;
  return std::nullopt;
}

// For a job that was interfered with. The scheduler's message says what its state would have said.
std::optional<Ending> likeliest_end(const Evidence& evidence) {
  const std::optional<Event>& noted = evidence.notes.end;
  if (noted) return with_exit_code(evidence.cause.value_or(noted->ending), noted->ending.exit_code);
  // A warning by SIGTERM leaves the same message as a cancel does.
  if (evidence.notes.is_warned_by_signal && evidence.cause && evidence.cause->cancelled) return std::nullopt;
  return evidence.cause;
}

Conclusion from_unlisted_copy(const TrackedJob& tracked, const Evidence& evidence) {
  const std::optional<Ending> certain = certain_end(tracked, evidence);
  // The accounting may know how a user's script ended, and is asked by id.
  const std::string& claimer = evidence.notes.copy_id;
  if (!certain && evidence.notes.has_handed_over && claimer != tracked.local_id &&
      !tracked.has_sought_claimer)
    return {.kind = Conclusion::look_again, .copy_to_seek = claimer};
  // Until the absence is confirmed, the job may only be hidden from us, and a job that may be requeued may
  // run again.
  if (tracked.inspection.is_first_miss && (!certain || tracked.job->spec.may_run_again()))
    return {Conclusion::look_again};
  if (certain) return end_as_noted(evidence, *certain);
  if (const auto likeliest = likeliest_end(evidence)) return end_as_noted(evidence, *likeliest);
  // A script writes its first note as soon as it has claimed the folder.
  if (!evidence.notes.has_begun && tracked.inspection.may_wait) return {Conclusion::wait_for_files};
  return end_after_second_look(tracked, ending_of_vanished(tracked, evidence.scheduler), evidence.now);
}

// The scheduler put the job back in the queue after the job had begun, and the job did not ask to run again.
Ending ending_of_requeued(const TrackedJob& tracked, const Evidence& evidence) {
  if (ran_to_its_own_end(evidence)) return evidence.notes.end->ending;
  if (tracked.cancel_requested()) return Ending::by_request();
  // A scheduler that takes a job off its nodes tells the job so. A node that is shut down only signals the
  // job.
  Ending ending = Ending::failed(reason::node_failure, "the job's node failed, or was shut down");
  if (evidence.cause && !evidence.cause->cancelled) ending = *evidence.cause;
  const bool has_retry = tracked.job->activity.retries && ending.failure.code == reason::node_failure;
  if (!has_retry) ending.failure.text += "; it runs again only if it is submitted with --requeue";
  return ending;
}

// The job may run again, and has ended, but the job's folder tells only of an earlier run.
Conclusion from_unnoted_run(const TrackedJob& tracked, const ListedJob& copy) {
  if (copy.event.ending.exit_code && tracked.inspection.may_wait) return {Conclusion::wait_for_files};
  Event event = copy.event;
  event.ending = ending_without_notes(event.ending);
  return {Conclusion::end, event};
}

Conclusion from_claim(const TrackedJob& tracked, const Evidence& evidence) {
  if (!tracked.inspection.from_listing) return {Conclusion::look_again};
  const ScriptNotes& notes = evidence.notes;
  const ListedJob* copy = claiming_copy(tracked, notes);
  if (copy == nullptr) return from_unlisted_copy(tracked, evidence);
  // A claim that names no copy yet may come from a copy which is newer than the listing.
  const bool may_be_anothers = !notes.has_begun && tracked.may_have_copies && !tracked.folder_seen_claimed;
  if (may_be_anothers && copy->has_ended()) return {Conclusion::look_again};
  if (copy->runs_elsewhere && notes.end) return from_unlisted_copy(tracked, evidence);

  const bool was_requeued = notes.has_begun && copy->restarts > notes.restarts && !copy->is_leaving;
  if (was_requeued && !tracked.job->spec.may_run_again()) {
    Conclusion conclusion = end_as_noted(evidence, ending_of_requeued(tracked, evidence));
    conclusion.leaves_copy = !copy->has_ended();
    return conclusion;
  }
  if (was_requeued && copy->has_ended()) return from_unnoted_run(tracked, *copy);
  if (copy->has_ended()) return from_ended_copy(tracked, *copy, evidence);

  const bool is_claimer = notes.has_begun && copy->event.kind == Event::started;
  return {.kind = Conclusion::follow,
          .event = copy->event,
          .follows_claimer = is_claimer,
          .restarts = notes.has_begun ? notes.restarts : tracked.harmless_restarts};
}

// The notes of a closed folder keep a cancel or a refusal. Any other end is better known from the listing.
Conclusion from_closed(const TrackedJob& tracked, const Evidence& evidence) {
  Ending ending = evidence.notes.closed.value();
  if (ending.failure.code == reason::lost) ending = tracked.inspection.closing.value_or(ending);
  // After a requeue, the messages are about an earlier attempt.
  const ListedJob* copy = ended_copy(tracked, tracked.inspection.copies);
  const bool cause_is_current = copy == nullptr || copy->restarts == 0;
  if (cause_is_current && !tracked.cancel_requested()) ending = with_exact_cause(ending, evidence.cause);
  return end_as(tracked, ending, evidence.now);
}

// No claim was seen. The folder is unclaimed, missing or unreadable.
Conclusion without_claim(const TrackedJob& tracked, FolderReport::Kind folder, Time now,
                         const std::string& scheduler) {
  const Inspection& inspection = tracked.inspection;
  if (const ListedJob* live = live_copy(tracked, inspection.copies))
    return {.kind = Conclusion::follow, .event = live->event, .restarts = live->restarts};
  // The folder could not be closed, and never can be.
  if (inspection.closing) return end_as(tracked, *inspection.closing, now);
  if (inspection.is_first_miss) return {Conclusion::look_again};
  // If the scheduler once had the job, only an unclaimed folder proves that the job has not run.
  if (folder == FolderReport::unclaimed || tracked.local_id.empty()) return {Conclusion::submit};
  return end_as(tracked, ending_of_vanished(tracked, scheduler), now);
}

}  // namespace

Ending ending_of_vanished(const TrackedJob& tracked, const std::string& scheduler) {
  if (tracked.cancel_requested()) return Ending::by_request();
  return Ending::failed(reason::lost,
                        scheduler + " no longer knows the job, and left no word of how it ended");
}

FolderCheck check_for(const TrackedJob& tracked) {
  const Inspection& inspection = tracked.inspection;
  FolderCheck check{tracked.job->folder(), inspection.closing ? closing_note(*inspection.closing) : ""};
  check.attempt = tracked.job->activity.attempt();
  const ListedJob* ended = ended_copy(tracked, inspection.copies);
  if (ended != nullptr && !may_be_spare(tracked, *ended))
    check.result = {ended->id, result_note(ended->event), ended->event.at};
  return check;
}

std::optional<Ending> closing_for(const TrackedJob& tracked, const Copies& copies, bool dropped,
                                  const std::string& scheduler) {
  // Before the folder is claimed, we cancel a copy only on request, so this end is the job's own.
  if (const ListedJob* ended = ended_copy(tracked, copies)) return ending_without_notes(ended->event.ending);
  if (!copies.empty()) return std::nullopt;
  if (tracked.cancel_requested()) return Ending::by_request();
  if (tracked.refusal) return tracked.refusal;
  if (tracked.local_id.empty() || dropped) return std::nullopt;
  // The job may have been cancelled and then forgotten, and so must not be submitted again.
  return ending_of_vanished(tracked, scheduler);
}

Conclusion conclude(const TrackedJob& tracked, const FolderReport& folder, Time now,
                    const BatchDriver& driver) {
  const std::string scheduler = driver.name();
  if (folder.kind == FolderReport::away) return {Conclusion::look_again};
  if (folder.kind != FolderReport::claimed) return without_claim(tracked, folder.kind, now, scheduler);

  Evidence evidence{.notes = read_script_notes(folder.notes, tracked.job->spec, now, scheduler),
                    .now = now,
                    .scheduler = scheduler};
  const std::string& number = evidence.notes.job_number;
  evidence.cause = driver.cause_in(folder.messages, number.empty() ? tracked.local_id : number);
  if (evidence.notes.closed) return from_closed(tracked, evidence);

  Conclusion conclusion = from_claim(tracked, evidence);
  if (conclusion.kind == Conclusion::end && folder.is_late && tracked.inspection.may_wait)
    conclusion.kind = Conclusion::wait_for_files;
  conclusion.folder_claimed = true;
  return conclusion;
}

}  // namespace besd
