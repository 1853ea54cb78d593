// A batch scheduler and the file system under it. It knows what really happened to each job.
// Scripts go one step at a time, so that anything can happen between two steps.
#pragma once

#include <set>

#include "service/execution/batch/dispatcher.h"
#include "tests/simulation/world.h"

namespace besd::simulation {

constexpr Duration ended_jobs_listed_for = 300s;

// Each attempt at a job has a claim of its own, and so counts as a folder of its own here.
inline std::string folder_of_attempt(const std::string& path, std::int64_t attempt) {
  return attempt == 0 ? path : fmt::format("{}#{}", path, attempt);
}

// One job's folder, with the truth about the job.
struct Folder {
  bool claimed = false;
  bool is_spent = false;  // The next attempt has begun.
  std::string notes;
  std::string messages;

  bool is_of_script = false;  // A script notes no end, and runs again after a requeue.

  int runs = 0;
  int runs_again = 0;
  bool result_was_forgotten = false;  // By the scheduler, with no accounting to ask.
  std::optional<int> exit_code;       // Set if the program came to its own end.
  bool refused = false;
  bool cancelled_by_operator = false;
  bool killed = false;  // With its node, or by a scheduler that had forgotten it.
  bool preempted = false;
  bool dropped = false;  // The scheduler forgot a copy that was waiting.
};

class FakeScheduler {
 public:
  explicit FakeScheduler(World& world) : has_accounting(world.one_in(2)), world_(world) {}

  // What commands and bes-runner do. An empty folder makes a job that is not the service's.
  std::string submit(const std::string& account, const std::string& tag, const std::string& path,
                     std::int64_t attempt = 0);
  void cancel(const std::string& account, const std::string& id);
  std::vector<ListedJob> list();
  const std::vector<ListedJob>& accounting() const { return accounting_; }
  int starts() const { return starts_; }
  FolderReport inspect(const FolderCheck& check);

  // What happens by itself. Each picks a job at random.
  void advance_a_job();
  void cancel_as_operator();
  void fail_a_node();
  // It goes back to the queue, whether it has begun or not.
  void preempt();
  void save_state();
  // It comes back without the jobs that came since the last save, and gives their ids out again.
  void crash();
  void come_back() { is_up_ = true; }

  bool is_up() const { return is_up_; }
  bool is_idle() const;
  Folder& folder(const std::string& path) { return folders_[path]; }

  const bool has_accounting;

 private:
  enum class Stage { waiting, launched, claimed, running, exited, ended };

  struct Copy {
    ListedJob row;
    std::string folder;
    bool has_claimed = false;
    Stage stage = Stage::waiting;
    int exit_code = 0;
    bool saved = false;
    SteadyTime ended_at;
  };

  std::string begin_attempt(const std::string& path, std::int64_t attempt);
  Copy* pick_live_copy();
  void claim(Copy& copy);
  void run_program(Copy& copy);
  void exit_program(Copy& copy);
  void stop(Copy& copy);
  void end(Copy& copy, const Ending& ending);
  void note(const Copy& copy, const std::string& line);

  World& world_;
  std::vector<Copy> copies_;
  std::map<std::string, Folder> folders_;
  std::vector<ListedJob> accounting_;  // A record for each time that a copy left its nodes or the queue.
  bool was_hidden_ = false;
  int starts_ = 1;
  int next_id_ = 1;
  int saved_next_id_ = 1;
  bool is_up_ = true;
};

}  // namespace besd::simulation
