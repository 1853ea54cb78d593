// Wires the parts together, and handles the signals.
#include <csignal>

#include <malloc.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/failure.h"
#include "service/core/engine/housekeeper.h"
#include "service/daemon/commands.h"
#include "service/daemon/state_folder.h"
#include "service/execution/staging/staging_executor.h"
#include "service/protocols/http/tls.h"
#include "service/protocols/web/router.h"

namespace besd {

namespace {

// Blocked before any thread starts, so that only sigwait sees them.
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

HttpLimits within_descriptor_limit(HttpLimits limits) {
  constexpr std::int64_t kept_for_the_rest = 300;
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  const std::int64_t room = std::max<std::int64_t>(
      16, static_cast<std::int64_t>(std::min<rlim_t>(files.rlim_max, 1 << 30)) - kept_for_the_rest);
  if (room < limits.connections) log_warning("the limit on open files allows only {} connections", room);
  limits.connections = std::min(limits.connections, room);
  return limits;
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
  log_warning("running as root: every job will run as root");
}

// Tells systemd, if it started us, that clients can connect.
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

std::unique_ptr<Backend> make_backend(const Settings& settings, NodeCache& nodes,
                                      const RunnerClient& runner) {
  if (settings.backend == BackendKind::slurm)
    return std::make_unique<SlurmExecutor>(settings.slurm, nodes, runner);
  return std::make_unique<LocalExecutor>(settings.local, nodes, runner);
}

class Daemon {
 public:
  Daemon(const Settings& settings, HttpServer& server)
      : settings_(settings),
        server_(server),
        store_(settings.store_file()),
        password_(provision(settings)),
        runner_(settings.launcher),
        credentials_(settings.state / "credentials"),
        nodes_(static_cast<Time>(settings.stale_after_seconds * one_second)),
        backend_(make_backend(settings, nodes_, runner_)),
        stager_(settings.staging, settings.transfers_at_once, settings.state / "staging", runner_,
                credentials_),
        authenticator_(settings.auth),
        engine_({settings.engine, store_, nodes_, *backend_, stager_, runner_, credentials_}),
        housekeeper_(engine_),
        soap_{settings.soap, engine_, authenticator_, lanes_},
        router_(
            {settings.public_url, static_cast<size_t>(settings.http.body_bytes), [this] { return gauges(); }},
            soap_) {}

  void run(const sigset_t& signals) {
    load_tls();
    server_.start(
        [this](Request request, Respond respond) { router_.handle(std::move(request), std::move(respond)); },
        lanes_.listings);
    write_client_settings(settings_, server_.port(), password_);
    log_info("listening on {} with the {} back end; state in {}", local_endpoint(settings_, server_.port()),
             name_of(settings_.backend), settings_.state.string());
    announce_ready();
    for (int signal = 0; sigwait(&signals, &signal) == 0 && signal == SIGHUP;) reload();
    log_info("stopping; jobs go on");
    engine_.changes().close();
    server_.drain();
    // All is on disk or can be recovered, so a scheduler that hangs need not be waited for.
    std::signal(SIGALRM, [](int /*signal*/) { _exit(0); });
    alarm(5);
  }

 private:
  void load_tls() {
    const Time expiry = expiry_of(load_certificates(settings_.server_certificate()).front().get());
    server_.use_tls(make_tls_context(settings_.server_certificate(), settings_.server_key()));
    server_expiry_ = expiry;
  }

  void reload() {
    Strings problems = authenticator_.reload();
    try {
      load_tls();
    } catch (const std::exception& error) {
      problems.emplace_back(error.what());
    }
    for (const auto& problem : problems) log_error("{}; keeping what was read before", problem);
    log_info("reloaded certificates, CRLs, the map and users{}",
             problems.empty() ? "" : ", but for the files named");
  }

  ServiceGauges gauges() {
    std::map<std::string, Time> earliest{{"server", server_expiry_}};
    for (const Expiry& expiry : authenticator_.expiries())
      earliest[expiry.kind] =
          std::min(earliest.try_emplace(expiry.kind, expiry.time).first->second, expiry.time);
    return {server_.connections(), {earliest.begin(), earliest.end()}};
  }

  const Settings& settings_;
  HttpServer& server_;
  std::atomic<Time> server_expiry_ = 0;
  Store store_;
  const std::string password_;
  const RunnerClient runner_;
  const CredentialFiles credentials_;
  NodeCache nodes_;
  const std::unique_ptr<Backend> backend_;
  StagingExecutor stager_;
  Authenticator authenticator_;
  Engine engine_;
  Housekeeper housekeeper_;
  Lanes lanes_;
  SoapService soap_;
  Router router_;
};

}  // namespace

void serve(const Settings& settings) {
  const sigset_t signals = prepare_process();
  const Descriptor lock = claim_state_folder(settings);
  HttpServer server(settings.host, settings.port, within_descriptor_limit(settings.http));
  check_privilege(settings, server);
  if (!std::filesystem::is_directory(settings.engine.jobs_folder))
    fail("jobs.folder {} does not exist; make it with mode 1733", settings.engine.jobs_folder);
  Daemon(settings, server).run(signals);
}

}  // namespace besd
