#include "service/core/service/log_watch.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/failure.h"

namespace besd {

namespace {

constexpr Duration logs_checked_every = 150ms;
constexpr Count checks_between_asking_file_server = 7;
// Long enough for a follower's next request to come.
constexpr Duration unheld_logs_kept_for = 5s;
constexpr Count largest_output_piece = 1 << 20;

}  // namespace

// A log that cannot be looked at, as with a stale NFS handle, has an empty stamp.
FollowedLogs::Stamp FollowedLogs::stamp_of(const Descriptor& file, bool asks_file_server) {
  const int flags = AT_EMPTY_PATH | (asks_file_server ? AT_STATX_FORCE_SYNC : AT_STATX_DONT_SYNC);
  struct statx status{};
  if (statx(file.get(), "", flags, STATX_TYPE | STATX_SIZE | STATX_CTIME, &status) != 0) return {};
  const auto changed =
      std::chrono::seconds(status.stx_ctime.tv_sec) + std::chrono::nanoseconds(status.stx_ctime.tv_nsec);
  return {status.stx_size, changed, S_ISREG(status.stx_mode)};
}

// Each opening starts a process, so a folder that keeps changing causes at most one a second.
bool FollowedLogs::is_due_for_opening() const {
  if (doubt_ == Doubt::none) return false;
  const Duration pause = doubt_ == Doubt::changed ? std::min<Duration>(times_opened_ * 50ms, 1s) : 1s;
  return steady_now() - opened_at_ >= pause;
}

void FollowedLogs::take(std::vector<Descriptor> opened) {
  doubt_ = Doubt::none;
  for (size_t i = 0; i < logs_.size(); ++i) {
    Log& log = logs_.at(i);
    log.file = std::move(opened.at(i));
    const Stamp before = std::exchange(log.stamp, stamp_of(log.file, /*asks_file_server=*/false));
    log.start = log.stamp.is_regular ? checked(lseek(log.file.get(), 0, SEEK_CUR), "cannot read") : 0;
    // A missing log may have appeared just before its folder got this new stamp.
    if (!log.stamp.is_regular && log.stamp != before) doubt_ = Doubt::unconfirmed;
  }
  ++times_opened_;
  opened_at_ = steady_now();
}

std::array<std::string, 2> FollowedLogs::read(const std::array<Count, 2>& offsets, const Open& open) {
  const std::lock_guard lock(mutex_);
  if (is_due_for_opening()) {
    take(open());
    ++changes_;  // For the job's other followers.
  }
  std::array<std::string, 2> texts;
  for (size_t i = 0; i < logs_.size(); ++i) {
    const Log& log = logs_.at(i);
    const Stamp now = stamp_of(log.file, /*asks_file_server=*/false);
    const Count size = now.is_regular ? now.size - std::min(now.size, log.start) : 0;
    if (offsets.at(i) >= size) continue;
    std::string& text = texts.at(i);
    text.resize(std::min(size - offsets.at(i), largest_output_piece));
    const auto position = static_cast<off_t>(log.start + offsets.at(i));
    const ssize_t count = pread(log.file.get(), text.data(), text.size(), position);
    text.resize(std::max<ssize_t>(count, 0));
    if (count < 0) doubt_ = Doubt::changed;
  }
  return texts;
}

bool FollowedLogs::check(bool asks_file_server) {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) return false;
  bool has_grown = false;
  for (Log& log : logs_) {
    const Stamp before = std::exchange(log.stamp, stamp_of(log.file, asks_file_server));
    if (log.stamp == before) continue;
    // Any other change may be a rename, a deletion, or a new log in the folder.
    if (log.stamp.is_regular && log.stamp.size > before.size) {
      has_grown = true;
    } else {
      doubt_ = Doubt::changed;
    }
  }
  if (!has_grown && !is_due_for_opening()) return false;
  ++changes_;
  return true;
}

LogWatch::LogWatch(std::function<void()> changed)
    : changed_(std::move(changed)), ticker_("log-watch", logs_checked_every, [this] { tick(); }) {}

std::shared_ptr<FollowedLogs> LogWatch::follow(const Activity& job) {
  const std::lock_guard lock(mutex_);
  Followed& followed = accounts_[job.account].jobs[job.id];
  followed.last_held = steady_now();
  return followed.logs;
}

void LogWatch::forget(const Activity& job) {
  // Closing a file may wait, so `forgotten` is destroyed after the lock is released.
  decltype(Account::jobs)::node_type forgotten;
  const std::lock_guard lock(mutex_);
  if (const auto account = accounts_.find(job.account); account != accounts_.end())
    forgotten = account->second.jobs.extract(job.id);
}

void LogWatch::tick() {
  const bool asks_file_server = ++ticks_ % checks_between_asking_file_server == 0;
  const std::lock_guard lock(mutex_);
  std::erase_if(accounts_, [](const auto& entry) {
    return entry.second.jobs.empty() && !entry.second.is_being_checked;
  });
  for (auto& [name, account] : accounts_) {
    if (std::exchange(account.is_being_checked, true)) continue;
    checks_.post([this, name = name, asks_file_server] { check_account(name, asks_file_server); });
  }
}

void LogWatch::check_account(const std::string& name, bool asks_file_server) {
  const SteadyTime now = steady_now();
  std::vector<std::shared_ptr<FollowedLogs>> all;
  std::unique_lock lock(mutex_);
  Account& account = accounts_.at(name);
  for (auto& [id, followed] : account.jobs) {
    if (followed.logs.use_count() > 1) followed.last_held = now;
    all.push_back(followed.logs);
  }
  std::erase_if(account.jobs,
                [now](const auto& entry) { return now - entry.second.last_held > unheld_logs_kept_for; });
  lock.unlock();

  bool has_changed = false;
  for (const auto& logs : all) {
    if (logs->check(asks_file_server)) has_changed = true;
  }
  all.clear();
  if (has_changed) changed_();
  lock.lock();
  account.is_being_checked = false;
}

}  // namespace besd
