#include "service/core/notices/finder.h"

#include "service/core/notices/digests.h"

namespace besd {

namespace {

constexpr size_t most_ends_in_a_round = 500;
constexpr size_t most_elements_named = 1000;
constexpr Duration ends_told_for = 7 * one_day;
constexpr Duration longest_expiry_warning = 7 * one_day;
// Digests go out on Monday morning.
constexpr Duration digest_delay = 6h;

bool has_advice_on_waste(const std::vector<Advice>& advice) {
  return std::ranges::any_of(advice, [](const Advice& one) {
    return !one.code.starts_with("too-little") && one.code != "too-much-time";
  });
}

}  // namespace

Found NoticeFinder::find(const Outbox& outbox, Time now) {
  const NoticeSettings& settings = parts_.settings.notices;
  Found found{.progress = outbox.progress()};
  if (settings.has(NoticeEvent::digest)) find_digests(now, found);
  const auto store = parts_.store.read();
  if (settings.has(NoticeEvent::wasting)) find_wasting(outbox, *store, found);
  if (settings.has(NoticeEvent::ended)) find_ended(*store, now, found);
  if (settings.has(NoticeEvent::expiring)) find_expiring(outbox, *store, now, found);
  return found;
}

void NoticeFinder::find_wasting(const Outbox& outbox, const StoreReader& store, Found& found) {
  // While the scheduler is away, a job that has ended looks idle.
  if (const auto contact = parts_.backend.contact(); contact && !contact->reachable) return;
  decltype(wholes_) wholes;
  std::map<ActivityId, std::vector<ActivityId>> wasters;
  for (const ActivityId id : parts_.use.running_wasters(wastes_any)) {
    const auto known = wholes_.find(id);
    wholes[id] =
        known != wholes_.end() ? known->second : store.activity(id).value_or(Activity()).parent.value_or(id);
    wasters[wholes[id]].push_back(id);
  }
  wholes_ = std::move(wholes);
  std::erase_if(next_look_, [&](const auto& entry) { return !wasters.contains(entry.first); });

  const SteadyTime now = steady_now();
  const Duration pause = std::clamp<Duration>(parts_.settings.use.settle / 10, 2s, 30s);
  UseReader reader(parts_, store);
  for (auto& [id, jobs] : wasters) {
    const bool is_array = jobs.front() != id;
    const auto look = next_look_.try_emplace(id, is_array && is_patient_ ? now + pause : now).first;
    if (now < look->second) continue;
    const std::optional<Activity> whole = store.activity(id);
    const bool is_done = !whole || outbox.knows(Wording::key_of("wasting", *whole));
    look->second = is_done ? SteadyTime::max() : now + 2 * pause;
    if (is_done || whole->has_ended() || whole->cancel_requested) continue;
    const AdvisedJob job{*whole, reader.use_of_activity(*whole).advice};
    jobs.resize(is_array ? std::min(jobs.size(), most_elements_named) : 0);
    if (has_advice_on_waste(job.advice))
      found.notices.push_back(wording_.wasting(job, store.activities(jobs, Columns::shown)));
  }
}

void NoticeFinder::find_ended(const StoreReader& store, Time now, Found& found) const {
  NoticeProgress& progress = found.progress;
  if (std::exchange(progress.epoch, store.epoch()) != progress.epoch) progress.change = 0;
  UseReader reader(parts_, store);
  for (const Activity& job : store.ended_to_notify(progress.change, most_ends_in_a_round)) {
    progress.change = job.change;
    if (job.ended >= std::max(progress.began, now - ends_told_for))
      found.notices.push_back(wording_.ended({job, reader.use_of_activity(job).advice}));
  }
}

// Once one of a user's jobs is due, the notice takes in those that will be soon, so that they do not come one
// by one.
void NoticeFinder::find_expiring(const Outbox& outbox, const StoreReader& store, Time now, Found& found) {
  const Duration kept_for = parts_.settings.activities_kept_for;
  if (kept_for == 0ms || steady_now() < next_expiry_search_) return;
  const Duration warning = std::min(longest_expiry_warning, kept_for / 2);
  next_expiry_search_ = steady_now() + std::min<Duration>(1h, warning / 10);

  std::set<std::string> due_accounts;
  for (const ActivityId id : store.with_files_kept({now - kept_for, now - kept_for + warning * 3 / 2})) {
    const Activity job = find_activity(store, id);
    if (outbox.knows(Wording::key_of("expiring", job))) continue;
    if (job.expires <= now + warning) due_accounts.insert(job.account);
    if (due_accounts.contains(job.account)) found.notices.push_back(wording_.expiring(job));
  }
}

void NoticeFinder::find_digests(Time now, Found& found) const {
  const Period week = last_week(now - digest_delay);
  if (week.until <= found.progress.digest_until) return;
  std::ranges::move(digests_for(parts_, wording_, week), std::back_inserter(found.notices));
  found.progress.digest_until = week.until;
}

}  // namespace besd
