#include "service/core/service/retention.h"

#include "service/accounts/runner_client/runner_client.h"

namespace besd {

void Retention::stop() {
  stopping_.request_stop();
  removals_.stop();
}

// By default a sweep looks into the folder of every old job that still has files, so a sweep comes once a
// day.
Duration Retention::pause_between_sweeps() const {
  const Duration longest = deletes_files() || has_left_some_ ? 1min : 24h;
  return std::min(parts_.settings.records_kept_for / 100, longest);
}

void Retention::sweep_on(Time cutoff) {
  constexpr size_t batch_size = 500;
  constexpr std::int64_t most_queued_for_an_account = 100'000;
  if (last_seen_.id == 0) {
    if (last_sweep_ && steady_now() - *last_sweep_ < pause_between_sweeps()) return;
    has_left_some_ = false;
  }
  const auto store = parts_.store.read();
  const std::vector<Activity> batch = store->ended_before(cutoff, last_seen_, batch_size);
  last_seen_ = batch.size() == batch_size ? batch.back() : Activity();
  last_sweep_ = steady_now();

  std::map<std::string, std::vector<Activity>> by_account;
  for (const Activity& activity : batch) {
    if (!store->is_needed(activity)) by_account[activity.account].push_back(activity);
  }
  for (auto& [name, old] : by_account) {
    Ledger::Entry place = queued_.add_within(name, std::ssize(old), most_queued_for_an_account);
    if (!place) {
      has_left_some_ = true;
      continue;
    }
    removals_.post(
        name, [this, account = name, activities = std::move(old), place] { expire(account, activities); });
  }
}

// The records go last, so that after a crash the records still lead to the folders.
void Retention::expire(const std::string& account, std::vector<Activity> activities) {
  if (stopping_.stop_requested()) return;
  const std::string subject = "removing old jobs of " + account;
  try {
    if (deletes_files()) mark_as_expired(activities);
    remove_records(remove_folders(account, activities));
    problems_.worked(subject);
  } catch (const std::runtime_error& error) {
    problems_.failed(subject, error.what());
    has_left_some_ = true;
  }
}

// From this commit on, no new job can ask for these activities' files. An activity that a job has just come
// to need is left out.
void Retention::mark_as_expired(std::vector<Activity>& activities) {
  parts_.writer.write_and_wait([&](Transaction& transaction) {
    std::erase_if(activities,
                  [&](const Activity& activity) { return transaction.store.is_needed(activity); });
    for (const Activity& activity : activities) transaction.store.note_files_gone(activity, files::expired);
  });
}

// Gives the activities whose records can go.
std::vector<ActivityId> Retention::remove_folders(const std::string& account,
                                                  const std::vector<Activity>& activities) {
  std::vector<ActivityId> done;
  std::vector<ActivityId> with_folders;
  Strings folders;
  for (const auto store = parts_.store.read(); const Activity& activity : activities) {
    std::string folder = store->folder_of(activity);
    (folder.empty() ? done : with_folders).push_back(activity.id);
    if (!folder.empty()) folders.push_back(std::move(folder));
  }
  if (folders.empty()) return done;

  // With jobs.keep_days the records go even if the runner refuses, as it does for an account that is gone.
  std::vector<bool> are_gone(folders.size(), deletes_files());
  try {
    const Json request{{"operation", deletes_files() ? "remove" : "remove-unused"}, {"folders", folders}};
    are_gone =
        parts_.runner.call(account, request, {}, 1h, stopping_.get_token()).value("are_gone", are_gone);
  } catch (const RunnerRefused& refused) {
    log_warning("some old folders of {} stay: {}", account, refused.what());
  }
  for (size_t i = 0; i < with_folders.size(); ++i) {
    if (are_gone.at(i)) done.push_back(with_folders[i]);
  }
  if (deletes_files())
    log_info("{} jobs of {} have expired, with their files (jobs.keep_days)", folders.size(), account);
  return done;
}

// In small commits, so that a large array holds up no other change.
void Retention::remove_records(std::vector<ActivityId> ids) {
  constexpr size_t rows_in_a_commit = 500;
  while (!ids.empty() && !stopping_.stop_requested()) {
    size_t left = 0;
    parts_.writer.write_and_wait([&](Transaction& transaction) {
      left = ids.size();
      for (size_t rows = 0; left > 0 && rows < rows_in_a_commit;) {
        const size_t removed = transaction.store.expire_some(ids[left - 1]);
        if (removed == 0) --left;
        rows += removed;
      }
    });
    ids.resize(left);
  }
}

}  // namespace besd
