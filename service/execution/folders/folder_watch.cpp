#include "service/execution/folders/folder_watch.h"

#include "service/execution/batch/job_script.h"
#include "service/execution/batch/pooled_dispatcher.h"

namespace besd {

namespace {

std::map<std::string, std::vector<WatchedJob>> by_account(const std::vector<WatchedJob>& jobs) {
  std::map<std::string, std::vector<WatchedJob>> sorted;
  for (const WatchedJob& watched : jobs) sorted[watched.job->activity.account].push_back(watched);
  return sorted;
}

}  // namespace

std::optional<Event> noted_end(const FolderReport& folder, const Job& job) {
  if (folder.kind != FolderReport::claimed) return std::nullopt;
  const ScriptNotes notes = read_script_notes(folder.notes, job.spec, current_time(), "the scheduler");
  if (notes.closed) return Event{Event::exited, current_time(), *notes.closed};
  if (notes.result) return notes.result;
  // Only the scheduler knows why a job was stopped, and whether the job will start again.
  if (notes.was_stopped) return std::nullopt;
  return notes.end;
}

FolderWatch::FolderWatch(const RunnerClient& runner, EventSink& events, const std::vector<WatchedJob>& jobs)
    : runner_(runner), events_(events), by_account_(by_account(jobs)), ticker_("folder-watch", 2s, [this] {
        for (auto& [account, watched] : by_account_) look_at(account, watched);
      }) {}

// A few hundred at a time, taking turns, so that a long queue costs the file server little.
void FolderWatch::look_at(const std::string& account, std::vector<WatchedJob>& jobs) const {
  constexpr std::ptrdiff_t batch_size = 500;
  if (jobs.empty()) return;
  const auto batch_end = jobs.begin() + std::min(batch_size, std::ssize(jobs));
  const std::vector<WatchedJob> batch(jobs.begin(), batch_end);
  jobs.erase(jobs.begin(), batch_end);

  std::vector<FolderCheck> checks;
  checks.reserve(batch.size());
  for (const WatchedJob& watched : batch)
    checks.push_back({.folder = watched.job->folder(), .attempt = watched.job->activity.attempt()});
  const std::vector<FolderReport> folders = inspect_as_account(runner_, account, checks);
  for (size_t i = 0; i < batch.size(); ++i) {
    if (learn(batch[i], folders[i])) jobs.push_back(batch[i]);
  }
}

bool FolderWatch::learn(const WatchedJob& watched, const FolderReport& folder) const {
  if (folder.kind == FolderReport::away) return true;
  const Activity& activity = watched.job->activity;
  if (activity.phase == Phase::awaiting_files) {
    // The job's executor will find the claim too, and report the rest.
    if (folder.kind != FolderReport::claimed) return steady_now() < watched.until;
    // The job has begun, so a hold would only keep the executor from looking.
    if (activity.held) events_.report(activity.id, {Event::release, current_time()});
    events_.report(activity.id, {Event::awaited, current_time()});
    return false;
  }
  auto end = noted_end(folder, *watched.job);
  if (!end) return steady_now() < watched.until;
  end->attempt = activity.attempt();
  events_.report(activity.id, *end);
  return false;
}

}  // namespace besd
