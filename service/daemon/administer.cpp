// The commands about users, which work while the service runs.
#include <iostream>

#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#include "common/accounts.h"
#include "common/failure.h"
#include "common/json.h"
#include "common/text_table.h"
#include "service/core/logins/token_table.h"
#include "service/daemon/audit_file.h"
#include "service/daemon/commands.h"
#include "service/daemon/saved_logins.h"
#include "service/daemon/state_folder.h"

namespace besd {

namespace {

std::string read_password() {
  termios terminal{};
  const bool typed = tcgetattr(STDIN_FILENO, &terminal) == 0;
  if (typed) {
    std::cerr << "Password: ";
    termios silent = terminal;
    silent.c_lflag = (silent.c_lflag & ~ECHO) | ECHONL;
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &silent);
  }
  std::string line;
  std::getline(std::cin, line);
  if (typed) tcsetattr(STDIN_FILENO, TCSAFLUSH, &terminal);
  if (line.ends_with('\r')) line.pop_back();
  return line;
}

}  // namespace

ActAsStateOwner::ActAsStateOwner(const Settings& settings) {
  if (geteuid() != 0) return;
  struct stat status{};
  if (stat(settings.state.c_str(), &status) != 0) return;
  if (status.st_uid == 0) return;
  checked(setegid(status.st_gid), "cannot act as the owner of", settings.state.native());
  checked(seteuid(status.st_uid), "cannot act as the owner of", settings.state.native());
  switched_ = true;
}

ActAsStateOwner::~ActAsStateOwner() {
  if (!switched_) return;
  // Going on under the wrong identity would be worse than stopping.
  if (seteuid(0) != 0) std::abort();
  if (setegid(getgid()) != 0) std::abort();
}

void bring_logins_up_to_date(const Settings& settings) {
  if (!has_plain_login_files(settings.state)) return;
  const ActAsStateOwner owner(settings);
  Descriptor lock;
  try {
    lock = claim_state_folder(settings);
  } catch (const std::runtime_error& error) {
    fail("the logins are still an older besd's; restart the service, which upgrades them ({})", error.what());
  }
  upgrade_logins(settings.state);
}

void make_state_folder(const Settings& settings) {
  if (!std::filesystem::exists(settings.state))
    std::cerr << fmt::format("besd: making the new state folder {}; no running service uses it\n",
                             settings.state.string());
  make_folder(settings.state);
}

void require_state_folder(const Settings& settings) {
  if (!std::filesystem::exists(settings.state))
    fail("there is no state folder {}; give --config or --state", settings.state.string());
}

void add_user(const Settings& settings, const std::string& name, const std::string& account,
              bool administrator) {
  const std::string password = read_password();
  make_state_folder(settings);
  const ActAsStateOwner owner(settings);
  const UserTable users(settings.state);
  set_password(users, name, password, account, administrator);
  // A user that already existed may have kept its account and role, so the saved record decides.
  const PasswordUser saved = users.load().at(name);
  const std::string role = name_of(saved.administrator ? Role::administrator : Role::user);
  record_in_audit_file(settings.state, {fmt::format("set the password of the {} \"{}\"", role, name)});
  const std::string wanted = saved.account.empty() ? name : saved.account;
  if (!settings.auth.several_accounts) {
    const bool may_submit = saved.administrator || settings.service.shares_account;
    std::cerr << fmt::format(
        "besd: added {}. Without accounts.launcher, every job runs as {} and can read the service's "
        "keys{}.\n",
        name, account_of(geteuid()).name,
        may_submit ? "" : ", so this user cannot submit unless you set accounts.share_account = true");
  } else if (!find_account(wanted)) {
    std::cerr << fmt::format("besd: added {}, but there is no account {} for its jobs; see --account\n", name,
                             wanted);
  }
}

void remove_user(const Settings& settings, const std::string& name) {
  require_state_folder(settings);
  const ActAsStateOwner owner(settings);
  const bool removed = UserTable(settings.state).remove(name);
  if (!removed) fail("there is no user {}", in_quotes(name));
  record_in_audit_file(settings.state, {fmt::format("remove the user \"{}\"", name)});
}

void sign_everyone_out(const Settings& settings) {
  require_state_folder(settings);
  const ActAsStateOwner owner(settings);
  const TokenTable sign_ins(settings.state, TokenTable::Kind::sign_ins);
  for (const AccessToken& sign_in : sign_ins.unexpired()) sign_ins.remove(sign_in.id);
  record_in_audit_file(settings.state, {"sign everyone out of the status page"});
}

void list_users(const Settings& settings, bool as_json) {
  require_state_folder(settings);
  const ActAsStateOwner owner(settings);
  Json list = Json::array();
  Table table({"NAME", "ACCOUNT", "ROLE", "EXPIRES"});
  for (const auto& [name, user] : UserTable(settings.state).load()) {
    const std::string account = user.account.empty() ? name : user.account;
    const std::string role = name_of(user.administrator ? Role::administrator : Role::user);
    list.push_back({{"name", name}, {"account", account}, {"role", role}});
    table.add({name, account, role, "never"});
  }
  if (as_json) {
    std::cout << json_text({{"users", list}}) << '\n';
  } else {
    table.print();
  }
}

}  // namespace besd
