#include "service/core/service/housekeeper.h"

#include "service/accounts/runner_client/runner_client.h"

namespace besd {

Housekeeper::Housekeeper(const ServiceParts& parts) : parts_(parts) {
  const auto store = parts_.store.read();
  for (const auto& token : parts_.credentials.tokens()) {
    if (!store->is_unfinished(token)) parts_.credentials.erase(token);
  }
}

void Housekeeper::start() {
  ticker_.emplace("housekeeper", 1s, [this] { make_round(); });
}

void Housekeeper::stop() {
  ticker_.reset();
  deletions_.stop();
}

void Housekeeper::clean_up_after(const std::shared_ptr<const Job>& job, Phase last_phase) {
  if (job->spec.transfers.empty()) return;
  parts_.credentials.erase(job->token);
  const bool asks_for_deletion = std::ranges::any_of(job->spec.transfers, &Transfer::delete_at_end);
  // Staging out deletes for itself, if it runs to its end.
  const bool staged_out = last_phase == Phase::staging_out && job->activity.state != State::cancelled;
  // A job of another back end was only given up, and may still need its files.
  const bool may_still_run =
      job->activity.reason.code == reason::lost && job->activity.backend != parts_.backend.name();
  if (!asks_for_deletion || staged_out || may_still_run) return;
  deletions_.post(
      [this, job] { parts_.runner.call(job->activity.account, job_request("delete-staged", *job)); });
}

void Housekeeper::make_round() {
  try {
    // First, since removing folders may be what frees a full disk.
    remove_old_activities();
    if (!parts_.writer.healthy())
      parts_.writer.write_and_wait([](Transaction& transaction) { transaction.store.touch(); });
    expire_uploads();
  } catch (const Refusal&) {
    return;  // The store cannot be written, which the writer has logged.
  }
}

// By the wall clock, since the wait must span a restart.
void Housekeeper::expire_uploads() {
  const Duration longest = from_seconds(parts_.settings.await_seconds);
  const auto store = parts_.store.read();
  for (const ActivityId id : store->awaiting_since_before(current_time() - longest)) {
    const Strings arrived = store->arrived_files(id);
    Strings missing = store->job(find_activity(*store, id)).spec.awaited_files;
    std::erase_if(missing, [&](const std::string& file) { return contains(arrived, file); });
    const std::string text = fmt::format("{} was not uploaded within {} (staging.await_seconds)",
                                         join(missing, ", "), human_duration(longest));
    parts_.engine.report(id, {Event::awaited, current_time(), Ending::failed(reason::staging, text)});
  }
}

void Housekeeper::remove_old_activities() {
  constexpr size_t batch_size = 500;
  if (parts_.settings.keep_days == 0) return;
  const Time ended_before = current_time() - from_seconds(parts_.settings.keep_days * 86400);
  std::map<std::string, std::vector<Job>> by_account;
  {
    const auto store = parts_.store.read();
    for (const ActivityId id : store->ended_before(ended_before, skipped_, batch_size)) {
      Job job = store->job(find_activity(*store, id));
      by_account[job.activity.account].push_back(std::move(job));
    }
  }
  if (by_account.empty()) skipped_ = 0;

  for (const auto& [account, jobs] : by_account) {
    // Folders first: after a crash in between, the activity is still there to be removed again.
    if (!remove_folders(account, jobs)) {
      skipped_ += jobs.size();
      continue;
    }
    parts_.writer.write_and_wait([&removed = jobs](Transaction& transaction) {
      for (const Job& job : removed) transaction.store.remove(job.activity.id);
    });
  }
}

// False if it is worth trying again later.
bool Housekeeper::remove_folders(const std::string& account, const std::vector<Job>& jobs) {
  Strings folders;
  for (const Job& job : jobs) {
    if (job.ours()) folders.push_back(job.folder());
  }
  if (folders.empty()) return true;
  try {
    parts_.runner.call(account, {{"operation", "remove"}, {"folders", folders}}, {}, 1h);
    problems_.worked("removing old folders");
  } catch (const RunnerRefused& refused) {
    log_warning("some old folders of {} stay: {}", account, refused.what());
  } catch (const std::exception& error) {
    problems_.failed("removing old folders", error.what());
    return false;
  }
  return true;
}

}  // namespace besd
