#include "service/core/notices/digests.h"

#include "service/core/service/reports.h"
#include "service/core/service/use_answers.h"

namespace besd {

namespace {

constexpr size_t most_wasters_named = 5;
constexpr size_t wasters_read_at_once = 1000;

// A job, or the elements of one array.
struct Waster {
  std::string account;
  double size = 0;
  ActivityId worst = 0;
  double size_of_worst = 0;
};

// The largest waste first.
std::vector<Waster> wasters_in(const StoreReader& store, Period week) {
  const auto ids =
      store.find({.times = {{TimeBasis::ended, week.since, week.until}}, .waste = wastes_any}, unbounded);
  std::map<ActivityId, Waster> by_job;
  for (size_t first = 0; first < ids.size(); first += wasters_read_at_once) {
    const auto some = std::span(ids).subspan(first, std::min(wasters_read_at_once, ids.size() - first));
    for (const Activity& job : store.activities(some, Columns::all)) {
      const double size = size_of_waste(job.usage, job.usage.waste);
      Waster& waster = by_job[job.parent.value_or(job.id)];
      if (size >= waster.size_of_worst) waster = {job.account, waster.size, job.id, size};
      waster.size += size;
    }
  }
  std::vector<Waster> wasters;
  wasters.reserve(by_job.size());
  for (auto& entry : by_job) wasters.push_back(std::move(entry.second));
  std::ranges::stable_sort(wasters, std::greater(), &Waster::size);
  return wasters;
}

// An array counts only if all of its elements could have asked for less.
std::optional<AdvisedJob> advised(const StoreReader& store, UseReader& reader, const Waster& waster) {
  Activity job = find_activity(store, waster.worst);
  if (job.parent) job = find_activity(store, *job.parent);
  std::vector<Advice> advice = reader.use_of_activity(job).advice;
  if (advice.empty()) return std::nullopt;
  return AdvisedJob{std::move(job), std::move(advice)};
}

}  // namespace

Period last_week(Time now) {
  const Zone zone = Zone::local();
  const Period this_week = period_around(now, CalendarStep::week, zone).period;
  return period_around(this_week.since - 1s, CalendarStep::week, zone).period;
}

std::vector<Notice> digests_for(const ServiceParts& parts, const Wording& wording, Period week) {
  const UseReport by_user =
      make_report(parts, {.by = {ReportKey::user}, .since = week.since, .until = week.until});
  if (by_user.rows.empty()) return {};
  const UseReport by_project =
      make_report(parts, {.by = {ReportKey::project}, .since = week.since, .until = week.until});

  const auto store = parts.store.read();
  UseReader reader(parts, *store);
  std::map<std::string, std::vector<AdvisedJob>> of_users;
  std::vector<AdvisedJob> of_all;
  for (const Waster& waster : wasters_in(*store, week)) {
    std::vector<AdvisedJob>& of_user = of_users[waster.account];
    if (of_user.size() == most_wasters_named) continue;
    const std::optional<AdvisedJob> job = advised(*store, reader, waster);
    if (job) of_user.push_back(*job);
    if (job && of_all.size() < 2 * most_wasters_named) of_all.push_back(*job);
  }

  std::vector<Notice> digests{
      wording.operators_digest(parts.settings.notices.operator_address, by_user, by_project, of_all)};
  for (const ReportRow& row : by_user.rows)
    digests.push_back(wording.users_digest(row, by_user, of_users[row.key()]));
  return digests;
}

}  // namespace besd
