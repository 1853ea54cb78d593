// The process round the daemon: its signals, its limits and its privilege.
#include <csignal>

#include <malloc.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/failure.h"
#include "service/daemon/commands.h"
#include "service/daemon/daemon.h"
#include "service/daemon/saved_logins.h"
#include "service/daemon/state_folder.h"

namespace besd {

namespace {

// The signals are blocked before any thread starts, so that only sigwait sees them.
sigset_t prepare_process() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGTERM, SIGINT, SIGHUP}) sigaddset(&signals, signal);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  std::signal(SIGCHLD, SIG_DFL);
  umask(077);
  // Many threads that mostly wait would each keep an arena's worth of freed memory.
  mallopt(M_ARENA_MAX, 4);
  return signals;
}

int next_signal(const sigset_t& signals) {
  int signal = 0;
  sigwait(&signals, &signal);
  return signal;
}

void fit_to_descriptor_limit(Settings& settings) {
  constexpr std::int64_t kept_for_the_rest = 300;
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  const std::int64_t room = std::max<std::int64_t>(
      16, static_cast<std::int64_t>(std::min<rlim_t>(files.rlim_max, 1 << 30)) - kept_for_the_rest);
  if (room < settings.http.connections)
    log_warning("the limit on open files allows only {} connections", room);
  settings.limit_connections_to(room);
}

void check_privilege(const Settings& settings, const HttpServer& server) {
  if (geteuid() != 0) return;
  if (settings.auth.several_accounts)
    fail("with accounts.launcher, besd must run as an account of its own, not as root");
  if (!server.on_loopback() && !settings.allow_root_on_network) {
    fail(
        "as root, besd listens only on loopback, since every job would run as root; run it as another user, "
        "or set service.allow_root_on_network");
  }
  if (!settings.service.only_watches) log_warning("running as root: every job will run as root");
}

// besd starts without a folder that hangs. It logs that, and new jobs wait.
void prepare_jobs_folder(const Settings& settings) {
  const std::string& folder = settings.service.jobs_folder;
  if (settings.service.only_watches || !folders_that_hang({folder}, 2s).empty()) return;
  if (!settings.auth.several_accounts) make_folder(folder);
  if (!std::filesystem::is_directory(folder))
    fail("jobs.folder {} does not exist; make it with mode 1733", folder);
}

// Tells systemd, if systemd started besd, that clients can connect.
void announce_ready() {
  const std::string name = environment_value("NOTIFY_SOCKET");
  sockaddr_un address{.sun_family = AF_UNIX};
  if (name.empty() || name.size() > sizeof address.sun_path) return;
  name.copy(address.sun_path, name.size());
  if (name[0] == '@') address.sun_path[0] = '\0';
  const Descriptor notices(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  constexpr std::string_view ready = "READY=1";
  sendto(notices.get(), ready.data(), ready.size(), 0, reinterpret_cast<sockaddr*>(&address),
         offsetof(sockaddr_un, sun_path) + name.size());
}

}  // namespace

void serve(Settings settings) {
  const sigset_t signals = prepare_process();
  const Descriptor lock = claim_state_folder(settings);
  upgrade_logins(settings.state);
  fit_to_descriptor_limit(settings);
  HttpServer server(settings.host, settings.port, settings.http);
  check_privilege(settings, server);
  for (const auto& idle : settings.without_effect) log_warning("{}", idle);
  prepare_jobs_folder(settings);

  Daemon daemon(settings, server);
  daemon.start();
  log_info("listening on {} with the {} back end; state in {}", local_endpoint(settings, server.port()),
           name_of(settings.backend), settings.state.string());
  announce_ready();
  while (next_signal(signals) == SIGHUP) daemon.reload();

  log_info("stopping; jobs go on");
  daemon.finish_requests();
  // All is on disk or can be recovered, so a scheduler that hangs need not be waited for.
  std::signal(SIGALRM, [](int /*signal*/) { _exit(0); });
  alarm(5);
}

}  // namespace besd
