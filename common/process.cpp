#include "common/process.h"

#include <algorithm>
#include <array>
#include <csignal>

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/descriptors.h"
#include "common/failure.h"

namespace besd {

namespace {

// Unlike a pipe, a memory file never fills, so neither side waits for the other.
Descriptor memory_file() {
  return Descriptor(checked(memfd_create("command", MFD_CLOEXEC), "cannot make a buffer"));
}

Descriptor input_for(const Command& command) {
  if (command.is_input_secret) {
    std::array<int, 2> ends{};
    checked(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends.data()),
            "cannot make a socket");
    Descriptor reading(ends[0]);
    write_all(Descriptor(ends[1]).get(), command.input);
    fcntl(reading.get(), F_SETFL, 0);
    return reading;
  }
  Descriptor file = memory_file();
  write_all(file.get(), command.input);
  lseek(file.get(), 0, SEEK_SET);
  return file;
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

bool has_printed_too_much(const Command& command, const Descriptor& output) {
  struct stat status{};
  return fstat(output.get(), &status) == 0 && status.st_size > command.most_output_bytes;
}

enum class Outcome { ended, late, waiting, stopped };

// Does not reap the child.
Outcome watch(pid_t child, const Command& command, const Descriptor& output, const Descriptor& errors) {
  const SteadyTime until = steady_now() + command.deadline;
  constexpr long pidfd_open_call = 434;  // Older headers lack the number.
  const Descriptor process(static_cast<int>(syscall(pidfd_open_call, child, 0)));
  // Without the descriptor, as on kernels before 5.3, poll only pauses.
  const int look_every_milliseconds = process ? 50 : 5;
  while (!has_ended(child)) {
    if (steady_now() >= until) return Outcome::late;
    if (command.stop.stop_requested() || has_printed_too_much(command, output)) return Outcome::stopped;
    if (shows_any(errors, command.signs_of_waiting)) return Outcome::waiting;
    pollfd ended{process.get(), POLLIN, 0};
    poll(&ended, 1, look_every_milliseconds);
  }
  return Outcome::ended;
}

// What a child needs between vfork and exec, where it must not allocate.
struct Launch {
  std::vector<char*> arguments;
  std::vector<char*> environment;
  std::array<int, 3> streams;
  int failures;  // A pipe that gets errno if the program cannot be started.
};

[[noreturn]] void report_failure(int pipe) {
  const int error = errno;
  std::ignore = write(pipe, &error, sizeof error);
  _exit(127);
}

[[noreturn]] void become_program(const Launch& launch) {
  setsid();
  for (int stream = 0; stream < std::ssize(launch.streams); ++stream) {
    if (dup2(launch.streams[stream], stream) < 0) report_failure(launch.failures);
    fcntl(stream, F_SETFD, 0);
  }
  constexpr int failures = STDERR_FILENO + 1;
  if (dup2(launch.failures, failures) < 0) report_failure(launch.failures);
  fcntl(failures, F_SETFD, FD_CLOEXEC);
  if (!close_descriptors_from(failures + 1)) report_failure(failures);
  restore_default_signals();
  execvpe(launch.arguments[0], launch.arguments.data(), launch.environment.data());
  report_failure(failures);
}

// Before glibc 2.34, posix_spawn cannot close the descriptors that libraries leave open on exec. Signals are
// blocked meanwhile, since a handler in the child would run on our memory.
pid_t start_child(const Launch& launch) {
  sigset_t all_signals;
  sigfillset(&all_signals);
  sigset_t blocked_before;
  pthread_sigmask(SIG_SETMASK, &all_signals, &blocked_before);
  const pid_t child = vfork();  // NOLINT(bugprone-unsafe-functions)
  if (child == 0) become_program(launch);
  pthread_sigmask(SIG_SETMASK, &blocked_before, nullptr);
  return child;
}

}  // namespace

void restore_default_signals() {
  for (int signal = 1; signal < NSIG; ++signal) std::signal(signal, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
}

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
  std::array<int, 2> ends{};
  checked(pipe2(ends.data(), O_CLOEXEC), "cannot make a pipe");
  const Descriptor failures(ends[0]);
  Descriptor childs_end(ends[1]);
  const Launch launch{
      c_strings(arguments), c_strings(environment), {input, output, errors}, childs_end.get()};
  const pid_t child = checked(start_child(launch), "cannot run", arguments.at(0));
  childs_end.close();

  int error = 0;
  if (TEMP_FAILURE_RETRY(read(failures.get(), &error, sizeof error)) <= 0) return child;
  TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
  throw std::system_error(error, std::generic_category(), "cannot run " + arguments[0]);
}

CommandResult run_command(const Command& command) {
  const Descriptor input = input_for(command);
  const Descriptor output = memory_file();
  const Descriptor errors = memory_file();
  const pid_t child =
      spawn_process(command.arguments, command.environment, input.get(), output.get(), errors.get());

  const Outcome outcome = watch(child, command, output, errors);
  // The child leads a process group, and the whole group is killed.
  if (outcome != Outcome::ended) kill(-child, SIGKILL);
  int status = 0;
  checked(TEMP_FAILURE_RETRY(waitpid(child, &status, 0)), "cannot wait for", command.arguments[0]);

  if (has_printed_too_much(command, output))
    return {.errors = command.arguments[0] + " printed too much", .was_too_much = true};
  CommandResult result{.was_too_much = outcome == Outcome::late};
  if (outcome == Outcome::waiting) result.status = 1;
  if (WIFEXITED(status)) result.status = WEXITSTATUS(status);
  result.output = contents_of(output);
  result.errors = outcome == Outcome::late ? command.arguments[0] + " timed out" : contents_of(errors);
  return result;
}

}  // namespace besd
