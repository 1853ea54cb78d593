// These are the commands that change the state folder. All but the rollback work while the service runs.
#include <iostream>

#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#include "common/accounts.h"
#include "common/failure.h"
#include "service/core/store/schema.h"
#include "service/daemon/commands.h"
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

// Allowed before the first start, but a mistyped --state looks just the same.
void make_state_folder(const Settings& settings) {
  if (!std::filesystem::exists(settings.state))
    std::cerr << fmt::format("besd: making the new state folder {}; no running service uses it\n",
                             settings.state.string());
  make_folder(settings.state);
}

Subject subject_or_name(const std::string& text) {
  if (contains(text, "=")) return Subject::parse(text);
  Subject subject;
  subject.add("CN", text);
  return subject;
}

// Only this step acts as the folder's owner, so the issued files belong to whoever ran the command.
IssuedPair issue_as_state_owner(const Settings& settings, const Subject& subject, Role role, int days) {
  const ActAsStateOwner owner(settings);
  const Authority authority(settings.state);
  authority.create_if_missing();
  return authority.issue(subject, role, days);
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

void add_user(const Settings& settings, const std::string& name, const std::string& account,
              bool administrator) {
  const std::string password = read_password();
  make_state_folder(settings);
  const ActAsStateOwner owner(settings);
  const UserFile users(settings.state);
  users.save(name, password, account, administrator);
  // A user that already existed may have kept its account, so the saved record decides.
  const std::string saved_account = users.load().at(name).account;
  const std::string wanted = saved_account.empty() ? name : saved_account;
  if (!settings.auth.several_accounts) {
    std::cerr << fmt::format(
        "besd: added {}. Unless the service has accounts.launcher, every user's jobs run as {}: strangers "
        "are kept out, but users are not protected from each other.\n",
        name, account_of(geteuid()).name);
  } else if (!find_account(wanted)) {
    std::cerr << fmt::format("besd: added {}, but there is no account {} for its jobs; see --account\n", name,
                             wanted);
  }
}

void remove_user(const Settings& settings, const std::string& name) {
  const ActAsStateOwner owner(settings);
  const bool removed = UserFile(settings.state).remove(name);
  if (!removed) fail("there is no user {}", in_quotes(name));
}

void issue_certificate(const Settings& settings, const std::string& subject, const std::string& prefix,
                       Role role, int days) {
  const Subject parsed = subject_or_name(subject);
  if (role == Role::node && !is_node_name(parsed.common_name()))
    fail("a node's certificate needs the node's name as its CN");
  const Path folder = std::filesystem::absolute(prefix).parent_path();
  checked(access(folder.c_str(), W_OK), "cannot write in", folder.native());
  for (const char* suffix : {".crt", ".key"}) {
    if (std::filesystem::exists(prefix + suffix))
      fail("{}{} exists; remove it, or choose another --out", prefix, suffix);
  }
  make_state_folder(settings);
  const IssuedPair pair = issue_as_state_owner(settings, parsed, role, days);
  pair.save(prefix);
  std::cerr << fmt::format("besd: wrote {0}.crt and {0}.key for the {1} {2}\n", prefix, name_of(role),
                           parsed.text());
}

void revoke_certificate(const Settings& settings, const std::string& subject) {
  const ActAsStateOwner owner(settings);
  const Subject parsed = subject_or_name(subject);
  const size_t revoked = Authority(settings.state).revoke(parsed);
  if (revoked == 0) fail("no certificate with the subject {} was issued here", parsed.text());
}

void roll_back(const Settings& settings) {
  const ActAsStateOwner owner(settings);
  const Descriptor lock = claim_state_folder(settings);
  const size_t format = roll_back_store(settings.store_file());
  std::cerr << fmt::format(
      "besd: the store has format {} again; install the earlier release before you start besd\n", format);
}

}  // namespace besd
