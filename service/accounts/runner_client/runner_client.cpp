#include "service/accounts/runner_client/runner_client.h"

#include <csignal>

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/accounts.h"
#include "common/failure.h"
#include "common/process.h"
#include "common/unix_socket.h"

namespace besd {

namespace {

Message exchange(int socket, const Json& request, const std::vector<int>& descriptors, Duration deadline,
                 const std::stop_token& give_up) {
  const std::stop_callback hang_up(give_up, [socket] { shutdown(socket, SHUT_RDWR); });
  set_socket_deadline(socket, deadline);
  send_message(socket, request, descriptors);
  Message message = receive_message(socket);
  const Json& answer = message.body;
  if (answer.value("is_transient", false)) fail("{}", clean_text(answer.value("error", "")));
  if (answer.contains("error")) throw RunnerRefused(clean_text(answer["error"].get<std::string>()));
  return message;
}

// Reaps a runner that we started ourselves. By then the runner has answered, or is past its deadline.
struct OwnRunner {
  pid_t pid;
  ~OwnRunner() {
    kill(pid, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(pid, nullptr, 0));
  }
};

}  // namespace

RunnerClient::RunnerClient(Path launcher_socket)
    : launcher_socket_(std::move(launcher_socket)), program_(sibling_program("bes-runner")) {}

Message RunnerClient::call_for_files(const std::string& account, const Json& request,
                                     const std::vector<int>& descriptors, Duration deadline,
                                     const std::stop_token& give_up) const {
  if (!launcher_socket_.empty()) {
    Descriptor socket;
    try {
      socket = connect_to_launcher(account);
    } catch (const RunnerRefused&) {
      throw;
    } catch (const std::runtime_error& error) {
      throw RunnerUnreachable(error.what());
    }
    return exchange(socket.get(), request, descriptors, deadline, give_up);
  }

  if (!may_act_as(account))
    throw RunnerRefused(
        fmt::format("acting as {} needs bes-launcher (accounts.launcher)", in_quotes(account)));
  std::array<int, 2> ends{};
  checked(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "cannot make a socket");
  const Descriptor ours(ends[0]);
  Descriptor theirs(ends[1]);
  const Descriptor nowhere = open_file("/dev/null", O_RDWR);
  const OwnRunner runner{spawn_process({program_}, {}, theirs.get(), nowhere.get(), nowhere.get())};
  theirs.close();
  return exchange(ours.get(), request, descriptors, deadline, give_up);
}

bool RunnerClient::may_act_as(const std::string& account) const {
  return !launcher_socket_.empty() || account == account_of(geteuid()).name;
}

std::optional<std::string> RunnerClient::objection_to(const std::string& account) const {
  try {
    call(account, {{"operation", "remove"}, {"folders", Strings{}}});
    return std::nullopt;
  } catch (const RunnerRefused& refused) {
    return refused.what();
  }
}

Descriptor RunnerClient::connect_to_launcher(const std::string& account) const {
  Descriptor socket;
  try {
    socket = connect_to_socket(launcher_socket_, 30s);
  } catch (const std::system_error& error) {
    throw std::system_error(error.code(), "cannot reach bes-launcher at " + launcher_socket_.string());
  }
  write_all(socket.get(), account + "\n");
  char verdict = 0;
  if (TEMP_FAILURE_RETRY(read(socket.get(), &verdict, 1)) != 1) fail("bes-launcher did not answer");
  if (verdict != launch_accepted)
    throw RunnerRefused("bes-launcher refused: " + clean_text(read_all(socket.get())));
  return socket;
}

Json job_request(std::string_view operation, const Job& job) {
  return {{"operation", operation},
          {"folder", job.folder()},
          {"attempt", job.activity.attempt()},
          {"spec", job.read_spec ? encode(job.read_spec()) : encode(job.spec)}};
}

}  // namespace besd
