#include "common/process.h"

#include <algorithm>
#include <array>
#include <csignal>

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/failure.h"

namespace besd {

namespace {

// Unlike a pipe, a memory file never fills, so neither side waits for the other.
Descriptor memory_file() {
  return Descriptor(checked(memfd_create("command", MFD_CLOEXEC), "cannot make a buffer"));
}

std::string contents_of(const Descriptor& file) {
  lseek(file.get(), 0, SEEK_SET);
  return read_all(file.get());
}

bool has_ended(pid_t child) {
  siginfo_t ending{};
  const int failed = waitid(P_PID, child, &ending, WEXITED | WNOHANG | WNOWAIT);
  return failed != 0 || ending.si_pid != 0;
}

// The child shares the file's position, so reading must not move the position.
bool shows_any(const Descriptor& errors, const Strings& signs) {
  if (signs.empty()) return false;
  std::array<char, 8192> start{};
  const ssize_t size = pread(errors.get(), start.data(), start.size(), 0);
  const std::string_view text(start.data(), std::max<ssize_t>(size, 0));
  return std::ranges::any_of(signs, [&](const std::string& sign) { return contains(text, sign); });
}

enum class Outcome { ended, late, waiting };

// Does not reap the child.
Outcome watch(pid_t child, const Command& command, const Descriptor& errors) {
  const SteadyTime until = steady_now() + command.deadline;
  const Descriptor process(static_cast<int>(syscall(SYS_pidfd_open, child, 0)));
  // Without the descriptor, as on kernels before 5.3, poll only pauses.
  const int look_every_milliseconds = process ? 50 : 5;
  while (!has_ended(child)) {
    if (steady_now() >= until) return Outcome::late;
    if (shows_any(errors, command.signs_of_waiting)) return Outcome::waiting;
    pollfd ended{process.get(), POLLIN, 0};
    poll(&ended, 1, look_every_milliseconds);
  }
  return Outcome::ended;
}

}  // namespace

std::vector<char*> c_strings(const Strings& strings) {
  std::vector<char*> pointers;
  for (const auto& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

Strings current_environment() {
  Strings variables;
  for (char** variable = environ; *variable != nullptr; ++variable) variables.emplace_back(*variable);
  return variables;
}

Strings as_variables(const std::map<std::string, std::string>& environment) {
  Strings variables;
  for (const auto& [name, value] : environment) variables.push_back(join({name, value}, "="));
  return variables;
}

std::string environment_value(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

pid_t spawn_process(const Strings& arguments, const Strings& environment, int input, int output, int errors) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO);
  posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t no_signals;
  sigemptyset(&no_signals);
  posix_spawnattr_setsigmask(&attributes, &no_signals);
  sigset_t all_signals;
  sigfillset(&all_signals);
  posix_spawnattr_setsigdefault(&attributes, &all_signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  pid_t child = 0;
  const int error = posix_spawnp(&child, arguments.at(0).c_str(), &actions, &attributes,
                                 c_strings(arguments).data(), c_strings(environment).data());
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  if (error != 0) throw std::system_error(error, std::generic_category(), "cannot run " + arguments[0]);
  return child;
}

CommandResult run_command(const Command& command) {
  const Descriptor input = memory_file();
  const Descriptor output = memory_file();
  const Descriptor errors = memory_file();
  write_all(input.get(), command.input);
  lseek(input.get(), 0, SEEK_SET);
  const pid_t child =
      spawn_process(command.arguments, command.environment, input.get(), output.get(), errors.get());

  const Outcome outcome = watch(child, command, errors);
  // The child leads a process group, and the whole group is killed.
  if (outcome != Outcome::ended) kill(-child, SIGKILL);
  int status = 0;
  checked(TEMP_FAILURE_RETRY(waitpid(child, &status, 0)), "cannot wait for", command.arguments[0]);

  CommandResult result;
  if (outcome == Outcome::waiting) result.status = 1;
  if (WIFEXITED(status)) result.status = WEXITSTATUS(status);
  result.output = contents_of(output);
  result.errors = outcome == Outcome::late ? command.arguments[0] + " timed out" : contents_of(errors);
  return result;
}

}  // namespace besd
