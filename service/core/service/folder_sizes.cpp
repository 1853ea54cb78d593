#include "service/core/service/folder_sizes.h"

#include "service/accounts/runner_client/runner_client.h"

namespace besd {

void FolderSizes::stop() {
  stopping_.request_stop();
  pool_.stop();
}

void FolderSizes::measure_all() {
  for (const auto& account : parts_.store.read()->accounts_to_measure()) measure(account);
}

void FolderSizes::measure(const std::string& account) {
  const std::lock_guard lock(mutex_);
  SteadyTime& next_turn = next_turns_[account];
  if (steady_now() < next_turn) return;
  next_turn = SteadyTime::max();
  pool_.post(account, [this, account] { work_for(account); });
}

void FolderSizes::work_for(const std::string& account) {
  const std::string subject = "measuring the folders of " + account;
  Duration pause = 1s;
  try {
    // On a full disk, the store's reserve is for cancels and the ends of jobs.
    bool has_more = true;
    while (has_more && !stopping_.stop_requested() && !parts_.store.space().is_short())
      has_more = measure_some(account);
    problems_.worked(subject);
  } catch (const std::exception& error) {
    if (!stopping_.stop_requested()) problems_.failed(subject, error.what());
    pause = 10s;
  }
  const std::lock_guard lock(mutex_);
  next_turns_[account] = steady_now() + pause;
}

// True if there may be more.
bool FolderSizes::measure_some(const std::string& account) {
  constexpr size_t batch_size = 500;
  const std::vector<Activity> jobs = parts_.store.read()->jobs_to_measure(account, batch_size);
  if (jobs.empty()) return false;
  Strings folders;
  for (const auto store = parts_.store.read(); const Activity& job : jobs)
    folders.push_back(store->folder_of(job));

  // A folder that cannot be looked into counts as having files, of an unknown size.
  Json found(jobs.size(), Json::object());
  try {
    const Json request{{"operation", "measure"}, {"folders", folders}};
    found = parts_.runner.call(account, request, {}, 1h, stopping_.get_token()).at("folders");
  } catch (const RunnerRefused& refused) {
    log_warning("the sizes of some folders of {} stay unknown: {}", account, refused.what());
  }
  std::vector<std::pair<const char*, std::optional<std::int64_t>>> sizes;
  for (size_t i = 0; i < jobs.size(); ++i) {
    const Json& folder = found.at(i);
    sizes.emplace_back(folder.value("has_files", true) ? files::kept : files::none,
                       folder.value("bytes", std::optional<std::int64_t>()));
  }
  parts_.writer.write_and_wait([&](Transaction& transaction) {
    for (size_t i = 0; i < jobs.size(); ++i)
      transaction.store.note_measured(jobs[i].id, sizes[i].first, sizes[i].second);
  });
  return jobs.size() == batch_size;
}

}  // namespace besd
