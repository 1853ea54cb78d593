// The shepherd runs one local job and stays with the job to the end, whatever happens to besd.
#include <csignal>

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/failure.h"
#include "common/process.h"
#include "service/accounts/runner/deletion.h"
#include "service/accounts/runner/job_start.h"
#include "service/accounts/runner/operations.h"
#include "service/accounts/runner/process_tree.h"
#include "service/accounts/runner/streams.h"
#include "service/accounts/runner_client/journal.h"

namespace besd {

namespace {

using Steady = std::chrono::steady_clock;
constexpr std::chrono::seconds grace_before_kill(3);

Ending ending_of_status(int wait_status) {
  if (WIFEXITED(wait_status)) return Ending::exited(WEXITSTATUS(wait_status));
  return Ending::signalled(WTERMSIG(wait_status));
}

// "oom" counts how often the job met its own limit, and "oom_kill" also counts kills when the machine ran
// out.
bool was_killed_for_memory(const Path& cgroup) {
  if (cgroup.empty()) return false;
  const std::string text = try_read_file(cgroup / "memory.events").value_or("");
  const auto events = lines(text);
  return !events.empty() && std::ranges::count(events, "oom 0") == 0 &&
         std::ranges::count(events, "oom_kill 0") == 0;
}

class Shepherd {
 public:
  Shepherd(const RequestedJob& job, const TaskFiles& task) : job_(job), task_(task) {
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    // All signals are blocked, so that a stray signal to the shepherd does not lose the job.
    sigset_t all_signals;
    sigfillset(&all_signals);
    sigprocmask(SIG_SETMASK, &all_signals, nullptr);

    sigset_t child_ended;
    sigemptyset(&child_ended);
    sigaddset(&child_ended, SIGCHLD);
    child_signals_ =
        Descriptor(checked(signalfd(-1, &child_ended, SFD_CLOEXEC | SFD_NONBLOCK), "cannot watch the job"));
  }

  Ending run(const Json& request) {
    // A successful exec closes this pipe, so the pipe carries text only if the job could not start.
    std::array<int, 2> ends{};
    checked(pipe2(ends.data(), O_CLOEXEC), "cannot make a pipe");
    const Descriptor start_errors(ends[0]);
    Descriptor child_end(ends[1]);
    main_process_ = checked(fork(), "cannot start a process");
    if (main_process_ == 0) {
      try {
        // Until the exec, the child would keep the journal locked for a shepherd that has died.
        close(task_.journal);
        if (task_.cgroup >= 0) checked(write(task_.cgroup, "0", 1), "cannot join the job's cgroup");
        become_job(request, job_);
      } catch (const std::exception& error) {
        // Nobody reads the pipe until this child is gone, so the text must fit in the pipe.
        write_all(child_end.get(), shortened(error.what(), longest_reason));
      }
      _exit(127);
    }
    child_end.close();
    Ending ending = watch();
    end_all_processes();
    const std::string error = read_all(start_errors.get());
    if (!error.empty()) return Ending::failed(reason::start_failed, error);
    if (!ending.cancelled && was_killed_for_memory(request.value("cgroup", ""))) return out_of_memory();
    return ending;
  }

 private:
  // Collects every child that has ended. Says whether any child is left.
  bool reap() {
    signalfd_siginfo ignored{};
    std::ignore = read(child_signals_.get(), &ignored, sizeof ignored);
    while (true) {
      int status = 0;
      const pid_t child = waitpid(-1, &status, WNOHANG);
      if (child == 0) return true;
      if (child < 0) return false;
      if (child == main_process_) main_status_ = status;
    }
  }

  Ending watch() {
    const auto started = Steady::now();
    auto memory_checked = started;
    const Count memory_limit = job_.spec.needs.memory_on_one_node();
    // Only a job with a limit needs the shepherd to wake without an event.
    const bool has_limit = job_.spec.wall_seconds || memory_limit > 0;
    const int poll_milliseconds = has_limit ? 250 : -1;
    while (true) {
      std::array<pollfd, 2> sources{{{child_signals_.get(), POLLIN, 0}, {task_.stop_pipe, POLLIN, 0}}};
      poll(sources.data(), sources.size(), poll_milliseconds);
      reap();
      if (main_status_) return ending_of_status(*main_status_);
      if (task_.told_to_stop()) return Ending::by_request();
      const auto now = Steady::now();
      if (job_.spec.wall_seconds && now - started >= std::chrono::seconds(*job_.spec.wall_seconds))
        return Ending::out_of_time(*job_.spec.wall_seconds);
      if (memory_limit == 0 || now - memory_checked < std::chrono::seconds(1)) continue;
      memory_checked = now;
      // The kernel may have no cgroup for the job, and forgets what a job holds when the service restarts.
      if (memory_of_descendants(memory_limit) > memory_limit) return out_of_memory();
    }
  }

  Ending out_of_memory() const {
    const auto limit = static_cast<double>(job_.spec.needs.memory_on_one_node());
    return Ending::failed(
        reason::out_of_memory,
        fmt::format("the job used more than the {} of memory that it asked for", human_bytes(limit)));
  }

  void end_all_processes() {
    if (!reap()) return;
    signal_descendants(SIGTERM);
    signal_descendants(SIGCONT);  // A stopped process cannot act on SIGTERM.
    const auto kill_from = Steady::now() + grace_before_kill;
    while (reap()) {
      if (Steady::now() >= kill_from) signal_descendants(SIGKILL);
      pollfd child{child_signals_.get(), POLLIN, 0};
      poll(&child, 1, 100);
    }
  }

  const RequestedJob& job_;
  const TaskFiles& task_;
  Descriptor child_signals_;
  pid_t main_process_ = 0;
  std::optional<int> main_status_;
};

// The journal goes once the end is in the store. The claim stays, so the job cannot run again after a
// restore.
bool claim_folder(const JobFolder& folder, std::int64_t attempt) {
  clear_way_for_attempt(folder.root(), attempt);
  // The shepherds of store format 1 made no claim, but only a start makes these two files.
  const bool has_logs =
      std::filesystem::exists(folder.root() / "stdout") || std::filesystem::exists(folder.root() / "stderr");
  if (has_logs && attempt == 0) return false;
  const int made = mkdir(folder.claim().c_str(), 0700);
  if (made != 0 && errno == EEXIST) return false;
  checked(made, "cannot claim", folder.root().native());
  return true;
}

// In the form of a batch script's notes, so that either back end can read the line.
void note_in_folder(const JobFolder& folder, const std::string& line) {
  try {
    write_all(open_file(folder.claim() / "notes", O_WRONLY | O_CREAT | O_APPEND | O_NONBLOCK).get(),
              line + "\n");
  } catch (const std::system_error&) {
    return;  // The disk may be full. The journal still gets the result.
  }
}

std::int64_t milliseconds_of(const timeval& time) { return time.tv_sec * 1000 + time.tv_usec / 1000; }

}  // namespace

Json shepherd_job(const Json& request, const TaskFiles& task) {
  try {
    const RequestedJob job(request);
    prepare_folder(job.folder);
    if (!claim_folder(job.folder, job.attempt)) {
      Json result = ending_note(
          Ending::failed(reason::lost, "an earlier start of the job left no word of how it ended"));
      result["was_claimed"] = true;
      return result;
    }
    note_in_folder(job.folder,
                   fmt::format("start {} - {} 0", to_milliseconds(current_time()), shepherd_copy_id));
    mark_all_new(job);
    Json result = ending_note(Shepherd(job, task).run(request));
    rusage usage{};
    getrusage(RUSAGE_CHILDREN, &usage);
    result.update({{"user_time", milliseconds_of(usage.ru_utime)},
                   {"system_time", milliseconds_of(usage.ru_stime)},
                   {"peak_memory", usage.ru_maxrss * 1024},
                   {"at", to_milliseconds(current_time())}});
    if (job.folder.may_share_logs()) note_log_heads(job.folder);
    note_in_folder(job.folder, "result " + json_text(result));
    return result;
  } catch (const std::exception& error) {
    return ending_note(Ending::failed(reason::start_failed, error.what()));
  }
}

}  // namespace besd
