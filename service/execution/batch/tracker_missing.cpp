// The part of BatchTracker that deals with a job which the scheduler had, and no longer lists.
//
// One listing proves nothing, since the site may just have made jobs private. An absence counts once a second
// look with fresh settings confirms the absence, and the scheduler's accounting, if there is any, has been
// asked.
#include "service/execution/batch/tracker.h"

namespace besd {

namespace {

// Accounting that stays away for longer is done without.
constexpr Duration accounting_awaited_for = 30min;
// After an outage, the scheduler takes a while to tell the accounting all that the accounting missed.
constexpr Duration accounting_catches_up_in = 2min;

// Ids are given out again, so the accounting can hold several jobs under one id.
bool is_record_of(const ListedJob& record, const TrackedJob& tracked) {
  const Job& job = *tracked.job;
  if (!job.ours()) return record.key == tracked.scheduler_key;
  return array_tag_in(record.tag) == array_tag_in(job.tag) && record.attempt == job.activity.attempt();
}

}  // namespace

void BatchTracker::review_missing(TrackedJob& tracked, const LookStamp& look) {
  const bool is_confirmed = confirm_absence(tracked, look);
  if (!tracked.job->ours()) {
    if (is_confirmed) end(tracked, end_of_missing_foreign(tracked));
    return;
  }

  Inspection inspection{.from_listing = true, .is_first_miss = !is_confirmed};
  if (const auto& record = tracked.absence->record; record && is_confirmed) inspection.copies = {*record};
  // Only a crash makes the scheduler forget a job sooner than a cancelled job is forgotten.
  const bool dropped = is_confirmed && went_early(tracked) && tracked.seen->era != poller_.era();
  if (is_confirmed || tracked.cancel_requested())
    inspection.closing = closing_for(tracked, inspection.copies, dropped, scheduler_);
  if (is_confirmed && inspection.copies.empty() && tracked.job->activity.parent &&
      was_cancelled_in_array(tracked))
    inspection.closing = Ending::by_request();
  inspect(tracked, std::move(inspection));
}

bool BatchTracker::confirm_absence(TrackedJob& tracked, const LookStamp& look) {
  const SteadyTime now = parts_.clock.steady();
  if (!tracked.absence) tracked.absence = {.first_poll = poller_.polls_begun(), .since = now};
  Absence& absence = *tracked.absence;

  const bool is_second_look = look.poll > absence.first_poll && look.config_poll >= absence.first_poll;
  if (is_second_look && !absence.confirmed_at) {
    absence.confirmed_at = now;
    // At the first look, the job may only have been hidden, and still running.
    const bool knew_no_end = absence.accounting == Absence::Accounting::answered && !absence.record;
    if (knew_no_end && !went_early(tracked)) absence.accounting = Absence::Accounting::unasked;
  }
  if (!absence.confirmed_at) poller_.read_config();
  if (tracked.cancel_requested()) hurry_for_cancel();

  const bool may_yet_learn = absence.accounting == Absence::Accounting::answered &&
                             absence.accounting_may_lag && !absence.record &&
                             now - absence.first_answered_at.value() < accounting_catches_up_in;
  const bool may_be_purged = !absence.confirmed_at || !went_early(tracked);
  if (may_yet_learn && may_be_purged) absence.accounting = Absence::Accounting::unasked;

  const bool needs_accounting =
      parts_.status.config()->has_accounting && !tracked.local_id.empty() && !tracked.cancel_requested() &&
      absence.accounting != Absence::Accounting::answered && now - absence.since < accounting_awaited_for;
  if (needs_accounting && absence.accounting == Absence::Accounting::unasked) {
    absence.accounting = Absence::Accounting::asking;
    lookups_.add(tracked.job->ours() ? tracked.account() : "", tracked.id());
  }
  return absence.confirmed_at && !needs_accounting;
}

// Whether the job vanished sooner than the scheduler forgets a job that has ended.
bool BatchTracker::went_early(const TrackedJob& tracked) const {
  if (!tracked.seen) return false;
  const Duration listed_for = parts_.status.config()->ended_jobs_listed_for;
  return listed_for == 0ms || tracked.absence->confirmed_at.value() - tracked.seen->at < listed_for;
}

// The waiting elements of an array share one entry, so an element that is cancelled leaves no entry behind.
bool BatchTracker::was_cancelled_in_array(const TrackedJob& tracked) const {
  return went_early(tracked) && tracked.seen->was_waiting && tracked.seen->era == poller_.era();
}

Event BatchTracker::end_of_missing_foreign(const TrackedJob& tracked) const {
  if (const auto& record = tracked.absence->record) return record->event;
  const Ending ending =
      was_cancelled_in_array(tracked) ? Ending::by_request() : ending_of_vanished(tracked, scheduler_);
  return {Event::exited, parts_.clock.wall(), ending};
}

void BatchTracker::send_lookups(const JobBatch& batch) {
  Strings local_ids;
  for (const ActivityId id : batch.items) {
    const auto found = jobs_.find(id);
    if (found != jobs_.end() && found->second.absence) local_ids.push_back(found->second.local_id);
  }
  if (local_ids.empty()) return lookups_.finished(batch.account);

  const std::string subject = "asking " + scheduler_ + "'s accounting";
  const auto answered = [this, batch, subject](const std::vector<ListedJob>& records) {
    lookups_.finished(batch.account);
    problems_.worked(subject);
    take_records(batch.items, &records);
  };
  const auto failed = [this, batch, subject](const QueryFailure& failure) {
    lookups_.finished(batch.account);
    problems_.failed(subject, failure.text);
    const std::vector<ListedJob> none;
    take_records(batch.items, failure.is_refused ? &none : nullptr);
  };
  ask<std::vector<ListedJob>>(parts_.dispatcher, parts_.driver, Purpose::lookup, batch.account,
                              parts_.driver.records(*parts_.status.config(), local_ids), answered, failed);
}

// Without records, the accounting is asked again after the next listing.
void BatchTracker::take_records(const std::vector<ActivityId>& ids, const std::vector<ListedJob>* records) {
  std::multimap<std::string_view, const ListedJob*> by_id;
  if (records != nullptr) {
    for (const ListedJob& record : *records) by_id.emplace(record.id, &record);
  }
  for (const ActivityId id : ids) {
    const auto found = jobs_.find(id);
    if (found == jobs_.end() || !found->second.absence) continue;
    TrackedJob& tracked = found->second;
    Absence& absence = *tracked.absence;
    if (records == nullptr) {
      absence.accounting = Absence::Accounting::unasked;
      absence.accounting_may_lag = true;
      continue;
    }
    absence.accounting = Absence::Accounting::answered;
    if (!absence.first_answered_at) absence.first_answered_at = parts_.clock.steady();

    // Each requeue adds a record.
    std::vector<const ListedJob*> own;
    for (auto [entry, last] = by_id.equal_range(tracked.local_id); entry != last; ++entry) {
      const ListedJob& record = *entry->second;
      const bool is_next_run =
          !own.empty() && own.back()->may_be_requeued && own.back()->identity == record.identity;
      if (is_next_run || is_record_of(record, tracked)) own.push_back(&record);
    }
    if (own.empty()) continue;
    if (!own.back()->has_ended()) {
      absence.accounting_may_lag = true;
      continue;
    }
    absence.record = *own.back();
    // What the accounting has measured is added later, and marked as the accounting's.
    Usage& usage = absence.record->event.usage;
    usage.user_time = usage.system_time = {};
    usage.peak_memory_bytes.reset();
    absence.record->restarts = static_cast<int>(own.size()) - 1;
  }
}

}  // namespace besd
