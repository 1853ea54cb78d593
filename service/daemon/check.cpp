// besd check: is this installation sound?
#include <iostream>

#include <sys/stat.h>
#include <unistd.h>

#include "common/accounts.h"
#include "common/failure.h"
#include "service/core/logins/login_database.h"
#include "service/core/store/schema.h"
#include "service/daemon/check_logins.h"
#include "service/daemon/check_slurm.h"
#include "service/daemon/commands.h"
#include "service/daemon/state_folder.h"
#include "service/execution/folders/mount_watch.h"
#include "service/protocols/http/tls.h"

namespace besd {

namespace {

class Checker {
 public:
  explicit Checker(const Settings& settings) : settings_(settings) {}

  void check(const Check& look) {
    try {
      if (const std::string found = look(); !found.empty())
        std::cout << "ok       " << printable(found) << '\n';
    } catch (const std::exception& error) {
      for (const auto line : lines(error.what())) std::cout << "PROBLEM  " << printable(line) << '\n';
      sound_ = false;
    }
    std::cout.flush();  // The next check may be slow.
  }

  void check_permissions() {
    std::vector<std::pair<Path, mode_t>> closed{{settings_.state, 077},
                                                {settings_.server_key(), 007},
                                                {settings_.auth.map_file, 022},
                                                {settings_.auth.ca_folder, 022}};
    for (const char* name :
         {"ca.key", "admin.key", "admin.password", "client.toml", "logins.db", "besd.db", "credentials"})
      closed.emplace_back(settings_.state / name, 077);
    if (settings_.certificate.empty()) closed[1].second = 077;
    for (const auto& entry : closed) {
      check([&] {
        const auto& [path, forbidden] = entry;
        if (const mode_t mode = mode_of(path); (mode & forbidden) != 0)
          fail("{} has loose permissions ({:o}); run: chmod {:o} {}", path.string(), mode, mode & ~forbidden,
               path.string());
        return "";
      });
    }
  }

  void check_folders() {
    const std::string& jobs = settings_.service.jobs_folder;
    Strings folders = network_mounts();
    folders.push_back(jobs);
    const Strings silent = folders_that_hang(folders, folder_hangs_after);
    for (const auto& folder : silent) {
      check([&]() -> std::string {
        fail("{}{} hangs, so jobs that need it wait; bring its file server back",
             folder == jobs ? "jobs.folder " : "", folder);
      });
    }
    if (contains(silent, jobs) || !settings_.auth.several_accounts) return;
    check([&] {
      if ((mode_of(jobs) & 01003) != 01003)
        fail(
            "jobs.folder {0} must exist with mode 1733; run, on the file server if root is squashed here: "
            "install -d -m 1733 {0}",
            jobs);
      return "every account can make a folder in " + jobs;
    });
  }

  void check_job_limits() {
    const std::string objection = JobLimits::objection_in(settings_.local.limits_verdict);
    if (objection.empty())
      return check([] { return "the kernel holds jobs to their memory and processors"; });
    std::cout << "WARNING  the kernel does not hold jobs to their memory and processors: "
              << printable(objection) << '\n';
  }

  void check_expiry(const Expiry& expiry) {
    // CRLs are short-lived by design.
    const auto margin = expiry.kind == "crl" ? std::chrono::days(0) : expiry_warning;
    check([&] {
      if (expiry.time < current_time() + margin)
        fail("{} {} on {}; renew it", expiry.file, expiry.time < current_time() ? "expired" : "expires",
             format_time(expiry.time));
      return expiry.kind == "server"
                 ? fmt::format("{} is valid until {}", expiry.file, format_time(expiry.time))
                 : "";
    });
  }

  void check_certificates() {
    check([&] {
      make_tls_context(settings_.server_certificate(), settings_.server_key());
      check_expiry({"server", settings_.server_certificate(),
                    expiry_of(load_certificates(settings_.server_certificate()).front().get())});
      return "";
    });
    check([&] {
      const Trust trust(Authority(settings_.state).certificate_file(), settings_.auth.ca_folder);
      for (const Expiry& expiry : trust.expiries()) check_expiry(expiry);
      return fmt::format("authorities and CRLs read: {}", trust.expiries().size());
    });
  }

  void check_accounts() {
    check([&] { return fmt::format("password users read: {}", UserTable(settings_.state).load().size()); });
    if (settings_.auth.map_file.empty()) return;
    check([&] {
      auto [map, problems] = parse_grid_map(read_file(settings_.auth.map_file), settings_.auth.map_file);
      for (const auto& [subject, accounts] : map) {
        for (const auto& name : settings_.auth.several_accounts ? accounts : Strings{}) {
          if (const auto problem = problem_with(name))
            problems.push_back(fmt::format("{}: {} maps to {}, {}", settings_.auth.map_file.string(), subject,
                                           name, *problem));
        }
      }
      if (!problems.empty()) fail("{}", join(problems, "\n"));
      return fmt::format("subjects in {}: {}", settings_.auth.map_file.string(), map.size());
    });
  }

  void check_notices() {
    const NoticeSettings& notices = settings_.service.notices;
    for (const Strings& command : {notices.sendmail, notices.program}) {
      if (command.empty() || !contains(command.front(), "/")) continue;
      const std::string& program = command.front();
      check([&] {
        if (access(program.c_str(), X_OK) != 0)
          fail("notices cannot be sent, since {} is no program that besd may run", program);
        return "notices go to " + program;
      });
    }
    if (!settings_.service.idle_gpus.cancel_after || settings_.backend == BackendKind::local ||
        settings_.auth.several_accounts)
      return;
    std::cout << "WARNING  without accounts.launcher, only the jobs of besd's own account are cancelled for "
                 "idle GPUs\n";
  }

  void check_site_files() {
    const Path& folder = settings_.local.collector.resource_folder;
    for (const Path& file : site_files_in(folder)) {
      check([&] {
        return fmt::format("devices in {}: {}", file.string(),
                           read_site_file(file, current_time()).devices.size());
      });
    }
    check([&] {
      if (!folder.empty() && !std::filesystem::is_directory(folder))
        fail("nodes.resource_folder {} does not exist", folder.string());
      return "";
    });
  }

  void check_services() {
    check([&] {
      if (const auto problem = problem_with_file_system(settings_.state)) fail("{}", *problem);
      return "";
    });
    check([&] {
      if (!std::filesystem::exists(settings_.store_file())) return std::string();
      if (const auto damage = find_damage(settings_.store_file()))
        fail("the store {} is damaged: {}", settings_.store_file().string(), *damage);
      return std::string("the store is whole");
    });
    check([&] {
      const Path logins = settings_.state / login_database_name;
      if (const auto damage = std::filesystem::exists(logins) ? find_damage(logins) : std::nullopt)
        fail("{} is damaged: {}; restore a backup", logins.string(), *damage);
      return "";
    });
    if (!settings_.launcher.empty()) {
      check([&] {
        const auto refusal = launcher_refusal("root");
        if (!refusal) fail("bes-launcher does not refuse root");
        if (!contains(*refusal, "is root")) fail("{}", *refusal);
        return "bes-launcher answers, and refuses root";
      });
    }
    if (settings_.backend == BackendKind::slurm) check_scheduler();
    if (settings_.backend == BackendKind::local) check_job_limits();
  }

  void check_scheduler() {
    check([&] {
      for (const Check& one : slurm_checks(settings_, accounts_to_try())) check(one);
      const std::string account = slurm_account(settings_);
      if (!settings_.launcher.empty() && !launcher_refusal(account)) {
        fail(
            "bes-launcher would run jobs as {}, whom Slurm trusts like root; start it with --slurm-conf FILE",
            account);
      }
      return "";
    });
  }

  bool sound() const { return sound_; }

 private:
  // Each account costs a call to Slurm, so a large site gets only the first few accounts tried.
  Strings accounts_to_try() const {
    constexpr size_t most = 50;
    if (settings_.service.only_watches) return {};
    if (!settings_.auth.several_accounts) return {account_of(geteuid()).name};
    std::set<std::string> all;
    for (const auto& [name, user] : UserTable(settings_.state).load())
      all.insert(user.account.empty() ? name : user.account);
    if (const Path& file = settings_.auth.map_file; !file.empty()) {
      for (const auto& [subject, accounts] : parse_grid_map(read_file(file), file).map)
        all.insert(accounts.begin(), accounts.end());
    }
    Strings first(all.begin(), all.end());
    if (first.size() > most)
      std::cout << fmt::format("ok       a job is tried as only the first {} of {} accounts\n", most,
                               first.size());
    first.resize(std::min(most, first.size()));
    return first;
  }

  std::optional<std::string> launcher_refusal(const std::string& account) const {
    return RunnerClient(settings_.launcher).objection_to(account);
  }

  std::optional<std::string> problem_with(const std::string& name) const {
    const auto account = find_account(name);
    if (!account) return "which does not exist";
    if (account->uid == 0) return "which is root";
    try {
      if (const auto refusal = launcher_refusal(name)) return "but " + *refusal;
    } catch (const RunnerUnreachable&) {
      return std::nullopt;  // check_services() reports this, once.
    }
    return std::nullopt;
  }

  static mode_t mode_of(const Path& path) {
    struct stat status{};
    return stat(path.c_str(), &status) == 0 ? status.st_mode & 07777 : 0;
  }

  const Settings& settings_;
  bool sound_ = true;
};

}  // namespace

bool check_installation(const Settings& settings, const Path& certificate) {
  Peer peer;
  if (!certificate.empty()) peer.chain = load_certificates(certificate);
  const ActAsStateOwner owner(settings);
  if (!std::filesystem::exists(Authority(settings.state).certificate_file()))
    fail("besd has not yet been started with the state folder {}; start it once, or give --config or --state",
         settings.state.string());
  for (const auto& idle : settings.without_effect) std::cout << "WARNING  " << idle << '\n';
  Checker checker(settings);
  checker.check([&] {
    for (const auto& warning : login_warnings(settings))
      std::cout << "WARNING  " << printable(warning) << '\n';
    return "";
  });
  checker.check_permissions();
  if (!settings.service.only_watches) checker.check_folders();
  checker.check_certificates();
  for (const Check& one : login_checks(settings)) checker.check(one);
  checker.check_accounts();
  checker.check_site_files();
  checker.check_notices();
  checker.check_services();
  if (!peer.chain.empty()) {
    checker.check([&] {
      const TokenTable tokens(settings.state);
      const PageSessions sessions(settings.state);
      const AuthHelp help{.tokens = tokens, .sessions = sessions};
      const Caller caller = Authenticator(settings.auth, help).identify_certificate(peer);
      return fmt::format("{} has the role {} and {}", caller.owner.name, name_of(caller.role),
                         caller.accounts.empty() ? "no account" : "runs as " + join(caller.accounts, " or "));
    });
  }
  return checker.sound();
}

}  // namespace besd
