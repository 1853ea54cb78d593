// A task that outlives besd (a job's shepherd, or a transfer) and the file that records the task.
//
// besd locks the journal and hands the open file to the task, so the lock is held from before the task exists
// until the task is gone. The task appends one JSON object a line: "claim" before starting anything and
// "result" at the end. A line counts only when whole. So: lock free and no claim, nothing has run; lock free
// with a claim and no result, the task was lost.
#pragma once

#include <functional>
#include <set>
#include <thread>

#include "service/accounts/runner_client/runner_client.h"
#include "service/model/activity/lifecycle.h"

namespace besd {

struct TaskState {
  bool alive = false;
  Json notes = Json::object();  // Every line's fields; a later line wins.

  bool claimed() const { return notes.contains("claim"); }
  bool finished() const { return notes.contains("result"); }
};

class Journal {
 public:
  Journal(const Path& folder, const std::string& name)
      : file_(folder / name), stop_pipe_(folder / (name + ".stop")) {}

  TaskState inspect() const;
  // Whether the task is alive and has no result yet. Unlike inspect(), the cost does not grow with the
  // journal.
  bool is_at_work() const;
  // Does nothing if the task is alive. The runner gets the journal, then a pipe that tells the task to stop,
  // and then any file by which a job joins its cgroup.
  void launch(const RunnerClient& runner, const std::string& account, const Json& request, const Json& note,
              const Descriptor& cgroup = Descriptor()) const;
  void ask_to_stop() const;
  void remove() const;

 private:
  Path file_;
  Path stop_pipe_;
};

// Returns once the note is on disk.
void append_note(int journal, const Json& note);
// Removes the journals in the folder, except the journals whose names, up to any dot, are in `kept`. The
// journals of tasks that are still at work stay too, and their names are returned.
Strings remove_other_journals(const Path& folder, const std::set<std::string>& kept);

Json ending_note(const Ending& ending);
Ending ending_from(const Json& note);
// From a shepherd's result.
Event exit_event_from(const Json& result);
// What a shepherd calls itself in a job's folder, where a batch script gives the scheduler's id.
constexpr std::string_view shepherd_copy_id = "local";

// Calls back, on the watch's own thread, whenever a journal in the folder is written.
class JournalWatch {
 public:
  JournalWatch(const Path& folder, std::function<void()> changed);

 private:
  Descriptor notifications_;
  Descriptor stop_signal_;
  std::jthread thread_;
};

}  // namespace besd
