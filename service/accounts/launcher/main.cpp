// bes-launcher: the only code that runs as root. The launcher takes one account name from besd, becomes that
// account for good, and starts bes-runner on the same connection. The launcher reads nothing else from its
// caller, opens no path that a caller chose, and stops at any doubt.
#include <array>
#include <charconv>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <string>

#include <getopt.h>
#include <grp.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/descriptors.h"
#include "service/accounts/launcher/policy.h"

namespace {

constexpr const char* usage = R"(Starts bes-runner as a job's account, for besd. Runs as root.
Usage: bes-launcher --socket PATH --caller ACCOUNT [OPTION...]

Options:
  --socket PATH      The Unix socket to listen on
  --caller ACCOUNT   The account that besd runs as; no other may connect
  --min-uid N        The lowest uid that may run jobs (default 1000)
  --also-uids A-B    Uids between 61184 and 65535 that are people's, not services'
  --group NAME       Only members of this group may run jobs; repeat it for several
  --slurm-conf FILE  Names Slurm's own user, who is refused (default: where Slurm looks)
  --if-set-in FILE   Serve only while these settings of besd have the key "launcher"
  -h,--help          Print this help message and exit
  --version          Display program version information and exit
)";

struct LauncherOptions {
  std::string socket;
  std::string runner;
  std::string settings;
  besd::AccountPolicy policy;
};

[[noreturn]] void die(const std::string& message, int status = 1) {
  std::fprintf(stderr, "bes-launcher: %s\n", message.c_str());
  _exit(status);
}

void require(bool done, const std::string& what) {
  if (!done) die(what + ": " + std::strerror(errno));
}

[[noreturn]] void refuse(int connection, const std::string& reason) {
  const std::string answer = "-" + reason;
  send(connection, answer.data(), answer.size(), MSG_NOSIGNAL);
  die("refused: " + reason);
}

std::string read_account_name(int connection) {
  std::string name;
  for (char c = 0; name.size() < 256 && read(connection, &c, 1) == 1; name += c) {
    if (c == '\n') return name;
    if (c <= ' ' || c > '~') break;
  }
  refuse(connection, "malformed account name");
}

// With no answer besd tries again, which is right when a directory service is away.
besd::Identity permitted_account(int connection, const std::string& name, const besd::AccountPolicy& policy) {
  try {
    const auto account = besd::find_identity(name);
    if (!account) refuse(connection, "there is no account " + name);
    if (const auto objection = besd::objection_to(*account, policy)) refuse(connection, *objection);
    return *account;
  } catch (const std::exception& error) {
    die(error.what());
  }
}

// Without a launcher, jobs run as besd's account. A launcher would let each of them become anyone.
bool is_wanted_by(const std::string& settings) {
  if (settings.empty()) return true;
  std::ifstream file(settings);
  require(file.is_open(), "cannot read " + settings);
  for (std::string line; std::getline(file, line);) {
    line.erase(std::min(line.find('#'), line.size()));
    std::erase_if(line, [](char c) { return std::string_view(" \t\"'").find(c) != std::string_view::npos; });
    for (const char* before : {"\n", "accounts.", "{", ","}) {
      if (("\n" + line).find(before + std::string("launcher=")) != std::string::npos) return true;
    }
  }
  return false;
}

[[noreturn]] void serve(int connection, const LauncherOptions& options) {
  alarm(30);
  ucred peer{};
  socklen_t size = sizeof peer;
  require(getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0, "cannot identify the caller");
  if (peer.uid != options.policy.caller)
    refuse(connection, "uid " + std::to_string(peer.uid) + " is not the service's account");

  if (!is_wanted_by(options.settings)) die(options.settings + " no longer sets accounts.launcher");

  const std::string name = read_account_name(connection);
  const besd::Identity account = permitted_account(connection, name, options.policy);
  const uid_t uid = account.uid;
  const gid_t gid = account.gid;

  require(setsid() >= 0 && chdir("/") == 0, "cannot detach");
  require(
      initgroups(name.c_str(), gid) == 0 && setresgid(gid, gid, gid) == 0 && setresuid(uid, uid, uid) == 0,
      "cannot become " + name);
  if (setuid(0) == 0) die("root could be regained");

  require(write(connection, "+", 1) == 1 && dup2(connection, STDIN_FILENO) >= 0, "cannot answer");
  require(besd::close_descriptors_from(STDERR_FILENO + 1), "cannot close root's descriptors");
  std::signal(SIGCHLD, SIG_DFL);
  alarm(0);
  std::array<char*, 1> no_environment{};
  execle(options.runner.c_str(), "bes-runner", nullptr, no_environment.data());
  die("cannot run " + options.runner + ": " + std::strerror(errno));
}

int listen_for_caller(const LauncherOptions& options) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (options.socket.size() >= sizeof address.sun_path) die("the socket's path is too long", 2);
  options.socket.copy(address.sun_path, options.socket.size());
  // Whoever could replace the socket could pose as the launcher, or have root chown their file.
  struct stat status{};
  const std::string folder = std::filesystem::absolute(options.socket).parent_path();
  require(stat(folder.c_str(), &status) == 0, folder);
  if (status.st_uid != 0 || ((status.st_mode & 022) != 0 && (status.st_mode & S_ISVTX) == 0))
    die(folder + " must be root's, and not writable by others");
  if (lstat(options.socket.c_str(), &status) == 0 && S_ISSOCK(status.st_mode)) unlink(options.socket.c_str());

  const int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  umask(0177);
  require(bind(listener, reinterpret_cast<sockaddr*>(&address), sizeof address) == 0 &&
              lchown(options.socket.c_str(), options.policy.caller, 0) == 0 &&
              listen(listener, SOMAXCONN) == 0,
          "cannot listen on " + options.socket);
  return listener;
}

uid_t parse_uid(std::string_view text) {
  uid_t uid = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), uid);
  if (error != std::errc{} || end != text.end()) die("'" + std::string(text) + "' is not a uid", 2);
  return uid;
}

besd::UidRange parse_uid_range(std::string_view text) {
  const size_t dash = text.find('-');
  if (dash == std::string_view::npos) return {parse_uid(text), parse_uid(text)};
  const besd::UidRange range{parse_uid(text.substr(0, dash)), parse_uid(text.substr(dash + 1))};
  if (range.first > range.last) die("--also-uids takes a rising range, such as 62000-62999", 2);
  return range;
}

uid_t caller_named(const std::string& name) {
  const auto caller = besd::find_identity(name);
  if (!caller || caller->uid == 0) die("--caller must name an account other than root", 2);
  return caller->uid;
}

void apply_option(int letter, LauncherOptions& options) {
  switch (letter) {
    case 'h':
      std::fputs(usage, stdout);
      std::exit(0);
    case 'v':
      std::puts("bes-launcher " BESD_VERSION);
      std::exit(0);
    case 's':
      options.socket = optarg;
      break;
    case 'c':
      options.policy.caller = caller_named(optarg);
      break;
    case 'm':
      options.policy.min_uid = parse_uid(optarg);
      break;
    case 'u':
      options.policy.extra_uids.push_back(parse_uid_range(optarg));
      break;
    case 'g':
      options.policy.groups.emplace_back(optarg);
      break;
    case 'i':
      options.settings = optarg;
      break;
    case 'f':
      require(access(optarg, R_OK) == 0, std::string("cannot read ") + optarg);
      options.policy.slurm_confs.emplace_back(optarg);
      break;
    default:
      die("wrong usage; see --help", 2);
  }
}

LauncherOptions parse_options(int argc, char** argv) {
  constexpr std::array<option, 10> known{{{"socket", 1, nullptr, 's'},
                                          {"caller", 1, nullptr, 'c'},
                                          {"min-uid", 1, nullptr, 'm'},
                                          {"also-uids", 1, nullptr, 'u'},
                                          {"group", 1, nullptr, 'g'},
                                          {"slurm-conf", 1, nullptr, 'f'},
                                          {"if-set-in", 1, nullptr, 'i'},
                                          {"help", 0, nullptr, 'h'},
                                          {"version", 0, nullptr, 'v'},
                                          {}}};
  LauncherOptions options;
  options.runner = std::filesystem::read_symlink("/proc/self/exe").replace_filename("bes-runner");
  // The second path is where slurmd keeps the file on a cluster with no slurm.conf of its own.
  options.policy.slurm_confs = {"/etc/slurm/slurm.conf", "/run/slurm/conf/slurm.conf"};
  if (const char* file = std::getenv("SLURM_CONF")) options.policy.slurm_confs.emplace_back(file);
  for (int letter = 0; (letter = getopt_long(argc, argv, "h", known.data(), nullptr)) != -1;)
    apply_option(letter, options);
  if (options.socket.empty() || options.policy.caller == 0 || optind != argc)
    die("--socket and --caller are required; see --help", 2);
  return options;
}

}  // namespace

int main(int argc, char** argv) {
  const LauncherOptions options = parse_options(argc, argv);
  if (!is_wanted_by(options.settings))
    die("not needed, since " + options.settings + " does not set accounts.launcher", 0);
  if (geteuid() != 0) die("must run as root");
  const int listener = listen_for_caller(options);
  std::signal(SIGCHLD, SIG_IGN);
  while (true) {
    const int connection = accept(listener, nullptr, nullptr);
    if (connection < 0) continue;
    if (fork() == 0) {
      close(listener);
      serve(connection, options);
    }
    close(connection);
  }
}
