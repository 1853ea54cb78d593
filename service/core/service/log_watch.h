// Keeps the logs of followed jobs open, and notices when a log changes. So following a silent job starts no
// process. The logs are polled, since no notification comes for what another machine writes.
#pragma once

#include <array>
#include <atomic>

#include "common/files.h"
#include "common/threads.h"
#include "service/model/activity/activity.h"

namespace besd {

// One job's output and errors, in that order. Any thread may use FollowedLogs, and a call may wait for the
// disk.
class FollowedLogs {
 public:
  // Gives both logs, each positioned where the job's text begins. A folder stands in for a missing log.
  using Open = std::function<std::vector<Descriptor>()>;

  // Gives what follows the offsets. `open` is called only if the logs are not open, or may have been
  // replaced.
  std::array<std::string, 2> read(const std::array<Count, 2>& offsets, const Open& open);
  // Rises whenever a read may find something new. This call never waits.
  Count changes() const { return changes_; }
  // True if changes() has risen. With `asks_file_server`, cached attributes are not believed.
  bool check(bool asks_file_server);

 private:
  struct Stamp {
    Count size = 0;
    std::chrono::nanoseconds changed{};
    bool is_regular = false;
    bool operator==(const Stamp&) const = default;
  };
  struct Log {
    Descriptor file;
    Count start = 0;
    Stamp stamp;
  };
  // Why the logs are to be opened anew.
  enum class Doubt { none, changed, unconfirmed };

  static Stamp stamp_of(const Descriptor& file, bool asks_file_server);
  bool is_due_for_opening() const;
  void take(std::vector<Descriptor> opened);

  std::atomic<Count> changes_ = 0;
  std::mutex mutex_;  // Guards all below.
  std::array<Log, 2> logs_;
  Doubt doubt_ = Doubt::changed;
  int times_opened_ = 0;
  SteadyTime opened_at_;
};

class LogWatch {
 public:
  // `changed` is called after a round of checks that found a change.
  explicit LogWatch(std::function<void()> changed);

  // The logs are watched while anyone holds the pointer, and for a few seconds more.
  std::shared_ptr<FollowedLogs> follow(const Activity& job);
  // On NFS, an open log would keep the job's folder from being deleted.
  void forget(const Activity& job);

 private:
  struct Followed {
    std::shared_ptr<FollowedLogs> logs = std::make_shared<FollowedLogs>();
    SteadyTime last_held;
  };
  struct Account {
    std::map<ActivityId, Followed> jobs;
    bool is_being_checked = false;
  };

  void tick();
  void check_account(const std::string& name, bool asks_file_server);

  const std::function<void()> changed_;
  std::mutex mutex_;  // Guards accounts_.
  std::map<std::string, Account> accounts_;
  Count ticks_ = 0;
  // Each account is checked by a task of its own, so a file server that hangs holds up only that server's
  // users.
  WorkerPool checks_{"log-checks", 32};
  Ticker ticker_;
};

}  // namespace besd
