#include "service/core/service/housekeeper.h"

#include "service/accounts/runner_client/runner_client.h"

namespace besd {

namespace {

Duration longest_age_in(const ServiceSettings& settings) {
  return std::max({settings.kept_for(), from_seconds(settings.await_seconds), settings.use.totals_kept_for,
                   settings.history.kept_for, settings.history.coarse_kept_for});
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
  ticker_.reset();
  stopping_.request_stop();
  removals_.stop();
}

void Housekeeper::make_round() {
  // First, since these may be what frees a full disk.
  leftovers_.try_again();
  remove_old_activities();
  remove_old_runs();
  expire_history();
  parts_.store.space().refill();
  expire_uploads();
  if (parts_.writer.healthy()) return;
  try {
    parts_.writer.write_and_wait([](Transaction& transaction) { transaction.store.touch(); });
  } catch (const Refusal&) {
    return;  // The store still cannot be written, which the writer has logged.
  }
}

void Housekeeper::expire_uploads() {
  const Duration longest = from_seconds(parts_.settings.await_seconds);
  const Time submitted_before = ages_.cutoff(longest);
  if (!parts_.writer.healthy()) return;  // Each round would only queue the same events again.
  // After a restore the wait begins anew, since only a job's folder can say that its files did come.
  if (parts_.store.was_restored() && steady_now() - began_ < longest) return;
  const auto store = parts_.store.read();
  for (const ActivityId id : store->awaiting_since_before(submitted_before)) {
    const Strings missing = store->files_to_come(store->job(find_activity(*store, id)));
    const std::string text =
        fmt::format("{} was not uploaded within {} (staging.await_seconds)",
                    shortened(join(missing, ", "), longest_reason / 2), human_duration(longest));
    parts_.engine.report(id, {Event::awaited, current_time(), Ending::failed(reason::staging, text)});
  }
}

void Housekeeper::remove_old_activities() {
  constexpr size_t batch_size = 500;
  if (parts_.settings.keep_days == 0) return;
  const auto store = parts_.store.read();
  const auto ids = store->ended_before(ages_.cutoff(parts_.settings.kept_for()), skipped_, batch_size);
  // One that is not gone by the next sweep is tried again then.
  skipped_ = ids.size() < batch_size ? 0 : skipped_ + batch_size;

  std::map<std::string, std::vector<Expired>> by_account;
  for (const ActivityId id : ids) {
    Activity activity = find_activity(*store, id);
    if (removing_.of(activity.account) > 0) continue;
    const Job job = store->job(std::move(activity));
    by_account[job.activity.account].push_back({id, job.ours() ? job.folder() : ""});
  }
  for (auto& [name, expired] : by_account) {
    removals_.post(name, [this, account = name, activities = std::move(expired),
                          busy = removing_.add(name, 1)] { remove(account, activities); });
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
  // A day later than their activities, which may have staged out for that long after their meters were saved.
  if (parts_.settings.keep_days > 0) cutoffs.meters = ages_.cutoff(parts_.settings.kept_for()) - one_day;
  parts_.recorder.expire(cutoffs);
}

void Housekeeper::remove(const std::string& account, const std::vector<Expired>& activities) {
  // Folders first: after a crash in between, the activity is still there to be removed again.
  if (stopping_.stop_requested() || !remove_folders(account, activities)) return;
  try {
    parts_.writer.write_and_wait([&](Transaction& transaction) {
      for (const Expired& activity : activities) transaction.store.remove(activity.id);
    });
  } catch (const Refusal&) {
    return;  // The store cannot be written, which the writer has logged.
  }
}

// False if it is worth trying again later.
bool Housekeeper::remove_folders(const std::string& account, const std::vector<Expired>& activities) {
  Strings folders;
  for (const Expired& activity : activities) {
    if (!activity.folder.empty()) folders.push_back(activity.folder);
  }
  if (folders.empty()) return true;
  const std::string subject = "removing old folders of " + account;
  try {
    parts_.runner.call(account, {{"operation", "remove"}, {"folders", folders}}, {}, 1h,
                       stopping_.get_token());
    problems_.worked(subject);
  } catch (const RunnerRefused& refused) {
    log_warning("some old folders of {} stay: {}", account, refused.what());
  } catch (const std::exception& error) {
    problems_.failed(subject, error.what());
    return false;
  }
  return true;
}

}  // namespace besd
