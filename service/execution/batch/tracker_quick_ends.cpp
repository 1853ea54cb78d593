// The part of BatchTracker that notices a short job's end before the next poll is due. The job's folder shows
// when a command has ended, or a user's script has begun. Only then is the scheduler asked, about that job
// alone, and the scheduler still decides how the job ended. So the cost does not grow with the queue.
#include <ranges>

#include "service/execution/batch/tracker.h"

namespace besd {

namespace {

constexpr size_t most_watched = 32;
constexpr size_t most_watched_for_one_account = 8;
// Beside a longer job, a few seconds more are little.
constexpr Duration end_watched_for = 30s;
// The scheduler hears of an end a moment after the script has noted the end, and may then run an epilog.
constexpr std::array<Duration, 3> pauses_between_questions{50ms, 200ms, 800ms};
// A user's script notes no end, so the questions are spread over its first seconds.
constexpr std::array<Duration, 3> pauses_for_scripts{300ms, 700ms, 2s};
// Past these bounds, an end waits for the next poll.
constexpr size_t most_questions_a_minute = 240;
constexpr int most_questions_a_minute_for_one_account = 120;

}  // namespace

void BatchTracker::watch_for_end(const TrackedJob& tracked) {
  const std::string& account = tracked.account();
  const bool has_room = watched_accounts_.size() < most_watched &&
                        watched_accounts_.count(account) < most_watched_for_one_account;
  // Polls that come more than once a second leave nothing to gain.
  if (!has_room || parts_.settings.poll_interval < 1s) return;
  const auto done = [this, id = tracked.id(), place = watched_accounts_.insert(account)](bool has_ended) {
    watched_accounts_.erase(place);
    if (has_ended) questions_due_.emplace(parts_.clock.steady(), std::pair(id, 0));
  };
  parts_.dispatcher.watch(account, tracked.job->folder(), end_watched_for, done);
}

void BatchTracker::ask_about_ends() {
  const SteadyTime now = parts_.clock.steady();
  while (!questions_asked_.empty() && now - questions_asked_.front().first >= 1min)
    questions_asked_.pop_front();
  while (!questions_due_.empty() && questions_due_.begin()->first <= now) {
    const auto [id, question] = questions_due_.extract(questions_due_.begin()).mapped();
    const TrackedJob* tracked = find(id, Tracking::following);
    // Only a whole listing can show a job's other copies.
    if (tracked == nullptr || tracked->may_have_copies) continue;
    const auto asked_for_account =
        std::ranges::count(std::views::values(questions_asked_), tracked->account());
    if (questions_asked_.size() >= most_questions_a_minute ||
        asked_for_account >= most_questions_a_minute_for_one_account)
      continue;
    questions_asked_.emplace_back(now, tracked->account());
    const auto answered = [this, id = id, question = question](const std::vector<ListedJob>& rows) {
      take_early_rows(id, question, rows);
    };
    // The next poll finds the end anyway, and names any trouble.
    const auto failed = [](const QueryFailure& /*failure*/) {};
    ask<std::vector<ListedJob>>(
        parts_.dispatcher, parts_.driver, Purpose::lookup, poller_.sees_all_jobs() ? "" : tracked->account(),
        parts_.driver.jobs(*parts_.status.config(), tracked->local_id), answered, failed);
  }
}

void BatchTracker::take_early_rows(ActivityId id, size_t question, const std::vector<ListedJob>& rows) {
  TrackedJob* tracked = find(id, Tracking::following);
  if (tracked == nullptr || tracked->may_have_copies || rows.size() != 1) return;
  const ListedJob& row = rows.front();
  if (row.id != tracked->local_id || !is_copy(row, *tracked)) return;
  if (row.has_ended()) return review(*tracked, {&row}, {.began = parts_.clock.steady()});
  const auto& pauses = tracked->job->spec.is_script() ? pauses_for_scripts : pauses_between_questions;
  if (question < pauses.size())
    questions_due_.emplace(parts_.clock.steady() + pauses.at(question), std::pair(id, question + 1));
}

}  // namespace besd
