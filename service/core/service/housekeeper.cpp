#include "service/core/service/housekeeper.h"

namespace besd {

namespace {

Duration longest_age_in(const ServiceSettings& settings) {
  return std::max({settings.records_kept_for, from_seconds(settings.await_seconds),
                   settings.use.totals_kept_for, settings.history.kept_for,
                   settings.history.coarse_kept_for});
}

}  // namespace

Housekeeper::Housekeeper(const ServiceParts& parts, Leftovers& leftovers, const Clock& clock, Path clock_file)
    : parts_(parts),
      leftovers_(leftovers),
      ages_(clock, std::move(clock_file), parts.store.read()->latest_time(), longest_age_in(parts.settings)) {
}

void Housekeeper::start() {
  ticker_.emplace("housekeeper", 1s, [this] { make_round(); });
}

void Housekeeper::stop() {
  const bool had_started = ticker_.has_value();
  ticker_.reset();
  if (had_started) note_watched_period();
  retention_.stop();
  folder_sizes_.stop();
  owner_folders_.stop();
}

void Housekeeper::make_round() {
  // First, since leftovers and old jobs may be what frees a full disk.
  leftovers_.try_again();
  if (const Duration kept_for = parts_.settings.records_kept_for; kept_for > 0ms)
    retention_.sweep_on(ages_.cutoff(kept_for));
  folder_sizes_.measure_all();
  owner_folders_.trim_caches();
  if (const Duration kept_for = parts_.settings.activities_kept_for; kept_for > 0ms)
    owner_folders_.remove_data_unused_since(ages_.cutoff(kept_for));
  remove_old_runs();
  expire_history();
  parts_.store.space().refill();
  expire_uploads();
  // A new period means that the one before is over.
  const std::optional<Period> watched = parts_.backend.watched();
  if (watched && (!noted_ || watched->since != noted_->since || watched->until - noted_->until >= 1min))
    note_watched_period();
  watched_ = watched;
  if (parts_.writer.healthy()) return;
  try {
    parts_.writer.write_and_wait([](Transaction& transaction) { transaction.store.touch(); });
  } catch (const Refusal&) {
    return;  // The store still cannot be written, which the writer has logged.
  }
}

// The writer keeps its order, so the jobs of the period's last listing are on disk first.
void Housekeeper::note_watched_period() {
  const std::optional<Period> watched = parts_.backend.watched();
  if (!watched || !parts_.writer.healthy()) return;
  noted_ = watched;
  parts_.writer.write_eventually("the watched period",
                                 [before = watched_, now = *watched](Transaction& transaction) {
                                   if (before) transaction.store.add_coverage(Coverage::watched, *before);
                                   transaction.store.add_coverage(Coverage::watched, now);
                                 });
}

void Housekeeper::expire_uploads() {
  const Duration longest = from_seconds(parts_.settings.await_seconds);
  const Time submitted_before = ages_.cutoff(longest);
  if (!parts_.writer.healthy()) return;  // Each round would only queue the same events again.
  // After a restore the wait begins anew, since only a job's folder can say that its files did come.
  if (parts_.store.was_restored() && steady_now() - began_ < longest) return;
  const auto store = parts_.store.read();
  const auto under_way = parts_.upload_times.within_last(longest);
  for (const ActivityId id : store->awaiting_since_before(submitted_before)) {
    if (under_way.contains(id)) continue;
    const Strings missing = store->files_to_come(store->job(find_activity(*store, id)));
    const std::string text =
        fmt::format("{} was not uploaded within {} (staging.await_seconds)",
                    shortened(join(missing, ", "), longest_reason / 2), human_duration(longest));
    parts_.engine.report(id, {Event::awaited, current_time(), Ending::failed(reason::staging, text)});
  }
}

void Housekeeper::remove_old_runs() {
  const Duration kept_for = parts_.settings.use.totals_kept_for;
  if (kept_for == 0ms) return;
  const Time cutoff = ages_.cutoff(kept_for);
  if (!parts_.store.read()->has_runs_before(cutoff)) return;
  try {
    parts_.writer.write_and_wait(
        [&](Transaction& transaction) { transaction.store.remove_some_runs_before(cutoff); });
  } catch (const Refusal&) {
    return;  // The store cannot be written, which the writer has logged.
  }
}

void Housekeeper::expire_history() {
  const HistorySettings& history = parts_.settings.history;
  HistoryCutoffs cutoffs{
      {ages_.cutoff(history.kept_for), ages_.cutoff(std::max(history.kept_for, history.coarse_kept_for))}};
  // Meters go a day later than their activities, which may have staged out for that long after their meters
  // were saved.
  const Duration kept_for = parts_.settings.records_kept_for;
  if (kept_for > 0ms) cutoffs.meters = ages_.cutoff(kept_for) - one_day;
  parts_.recorder.expire(cutoffs);
}

}  // namespace besd
