// bes-runner: takes one request on standard input, a socket, and carries it out. During an upgrade the
// earlier besd can meet this program, so a field never changes its meaning.
#include <csignal>
#include <iostream>
#include <thread>

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/failure.h"
#include "service/accounts/runner/operations.h"
#include "service/accounts/runner_client/journal.h"

namespace besd {

namespace {

using Task = Json (*)(const Json&, const TaskFiles&);

// The result must not be lost to a full disk, so the task holds the journal's lock until the result is
// written.
void record_result(int journal, const Json& result) {
  while (true) {
    try {
      append_note(journal, {{"result", result}});
      return;
    } catch (const std::system_error&) {
      std::this_thread::sleep_for(std::chrono::seconds(1));
    }
  }
}

Json start_task(Task task, const Message& message) {
  if (checked(fork(), "cannot start a process") != 0) return Json::object();
  setsid();
  dup2(STDOUT_FILENO, STDIN_FILENO);
  TaskFiles files{message.descriptors.at(0).get(), message.descriptors.at(1).get()};
  if (message.descriptors.size() > 2) files.cgroup = message.descriptors[2].get();
  try {
    append_note(files.journal, {{"claim", to_milliseconds(current_time())}, {"pid", getpid()}});
    Json result = task(message.body, files);
    result["at"] = to_milliseconds(current_time());
    record_result(files.journal, result);
  } catch (const std::exception&) {
    _exit(1);  // With no claim besd tries again; with a claim, the task counts as lost.
  }
  _exit(0);
}

// While this guard lives, the runner ends as soon as besd hangs up, so that runners do not pile up on a hung
// file system. The kernel then sends SIGIO, which kills even a process that waits for NFS.
struct EndWithCaller {
  EndWithCaller() {
    fcntl(STDIN_FILENO, F_SETOWN, getpid());
    fcntl(STDIN_FILENO, F_SETFL, O_ASYNC);
    if (caller_has_gone()) _exit(1);
  }
  ~EndWithCaller() { fcntl(STDIN_FILENO, F_SETFL, 0); }
};

Message carry_out(const Message& message) {
  static const std::map<std::string, Json (*)(const Json&)> operations{
      {"read", read_job_file},
      {"read-whole", read_whole_files},
      {"discard", discard_drafts},
      {"delete-staged", delete_staged_files},
      {"measure", measure_folders},
      {"clear", clear_folders},
      {"remove", remove_folders},
      {"remove-unused", remove_unused_folders},
      {"kill-leftovers", kill_leftovers},
      {"trim-cache", trim_content_cache},
      {"find-contents", find_cached_contents},
      {"remove-data", remove_stored_data},
      {"commands", run_commands},
      {"batch-notes", read_batch_notes},
      {"await-end", await_batch_end}};
  const auto operation = message.body.at("operation").get<std::string>();
  if (operation == "run") return {start_task(shepherd_job, message)};
  if (operation == "stage") return {start_task(stage_files, message)};
  std::optional<EndWithCaller> guard;
  if (contains(Strings{"read", "read-whole", "open", "open-stream", "open-logs", "write", "await-end",
                       "measure", "find-contents"},
               operation))
    guard.emplace();
  if (operation == "open") return open_job_file(message.body);
  if (operation == "open-stream") return open_job_stream(message.body);
  if (operation == "open-logs") return open_job_logs(message.body);
  if (operation == "write") return write_job_file(message.body);
  return {operations.at(operation)(message.body)};
}

// Whoever started the runner, jobs begin from the same state and hold none of the starter's descriptors.
void reset_process() {
  // Keeps the account's other processes out of our memory and descriptors.
  prctl(PR_SET_DUMPABLE, 0);
  umask(022);
  checked(chdir("/"), "cannot leave the folder");
  const Descriptor nowhere = open_file("/dev/null", O_RDWR);
  dup2(nowhere.get(), STDOUT_FILENO);
  dup2(nowhere.get(), STDERR_FILENO);
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = std::min<rlim_t>(files.rlim_max, 1024);
  setrlimit(RLIMIT_NOFILE, &files);
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
}

void serve_request() {
  reset_process();
  const Message message = receive_message(STDIN_FILENO);
  Message answer;
  try {
    answer = carry_out(message);
  } catch (const std::exception& error) {
    answer.body = {{"error", error.what()}, {"is_transient", is_transient(error)}};
  }
  std::vector<int> files;
  files.reserve(answer.descriptors.size());
  for (const Descriptor& file : answer.descriptors) files.push_back(file.get());
  send_message(STDIN_FILENO, answer.body, files);
}

}  // namespace

bool caller_has_gone() {
  pollfd caller{STDIN_FILENO, POLLRDHUP, 0};
  return poll(&caller, 1, 0) > 0;
}

bool TaskFiles::told_to_stop(int milliseconds) const {
  pollfd pipe{stop_pipe, POLLIN, 0};
  return poll(&pipe, 1, milliseconds) > 0;
}

}  // namespace besd

int main(int argc, char** argv) {
  if (argc > 1) {
    const std::string_view option = argv[1];
    std::cout
        << (option == "--version"
                ? "bes-runner " BESD_VERSION "\n"
                : "Acts for besd as a job's account. besd and bes-launcher start it.\nUsage: bes-runner\n");
    return option == "--version" || option == "--help" ? 0 : 2;
  }
  try {
    besd::serve_request();
    return 0;
  } catch (const std::exception&) {
    return 1;
  }
}
