#include "service/accounts/launcher/policy.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <system_error>

#include <glob.h>
#include <grp.h>
#include <pwd.h>
#include <shadow.h>
#include <strings.h>

namespace besd {

namespace {

// systemd's dynamic users, Debian's fixed service accounts (slurm is 64030) and nobody. Directory services
// hand out the uids above this range.
constexpr UidRange reserved_uids{61184, 65535};
// NFS's nobody, and the value that means "no uid".
constexpr UidRange no_one{4294967294, 4294967295};
constexpr int deepest_include = 8;

bool holds(const UidRange& range, uid_t uid) { return range.first <= uid && uid <= range.last; }

// An entry that does not exist is an answer. Any other error is not.
void require_answer(int error, const std::string& subject) {
  if (error == 0 || error == ENOENT) return;
  throw std::system_error(error, std::generic_category(), "cannot look up " + subject);
}

// "%c" stands for the cluster's name. Every cluster's file is taken, which can only refuse more accounts.
std::vector<std::filesystem::path> files_named_by(std::string pattern) {
  for (size_t at = pattern.find("%c"); at != std::string::npos; at = pattern.find("%c"))
    pattern.replace(at, 2, "*");
  glob_t matches{};
  glob(pattern.c_str(), 0, nullptr, &matches);
  std::vector<std::filesystem::path> files(matches.gl_pathv, matches.gl_pathv + matches.gl_pathc);
  globfree(&matches);
  return files;
}

// Adds each SlurmUser that the file, or any included file, names.
void read_slurm_users(const std::filesystem::path& file, int depth, std::vector<std::string>& users) {
  if (depth > deepest_include || !std::filesystem::exists(file)) return;
  std::ifstream input(file);
  if (!input) throw std::system_error(errno, std::generic_category(), "cannot read " + file.string());
  for (std::string line; std::getline(input, line);) {
    line.resize(std::min(line.find('#'), line.size()));
    std::ranges::replace(line, '"', ' ');
    std::ranges::replace(line, '=', ' ');
    std::istringstream words(line);
    std::string key;
    for (std::string word; words >> word; key = word) {
      if (strcasecmp(key.c_str(), "SlurmUser") == 0) users.push_back(word);
      if (strcasecmp(key.c_str(), "Include") != 0) continue;
      for (const auto& included : files_named_by(file.parent_path() / word))
        read_slurm_users(included, depth + 1, users);
    }
  }
}

// Slurm trusts its own user like root. Uids are compared, since an account can have several names.
bool is_scheduler_user(const Identity& account, const AccountPolicy& policy) {
  std::vector<std::string> users{"slurm"};
  for (const auto& file : policy.slurm_confs) read_slurm_users(file, 0, users);
  return std::ranges::any_of(users, [&](const std::string& user) {
    const auto known = find_identity(user);
    if (known) return known->uid == account.uid;
    return user == std::to_string(account.uid);
  });
}

// By the rules of a login. A locked password does not count, since people log in with keys.
bool has_expired(const Identity& account) {
  spwd entry{};
  spwd* found = nullptr;
  std::array<char, 16384> buffer{};
  require_answer(getspnam_r(account.name.c_str(), &entry, buffer.data(), buffer.size(), &found),
                 "the expiry of " + account.name);
  if (found == nullptr) return false;
  const long today = std::time(nullptr) / 86400;
  if (entry.sp_expire >= 0 && today >= entry.sp_expire) return true;
  const bool password_ages = entry.sp_lstchg > 0 && entry.sp_max >= 0 && entry.sp_inact >= 0;
  return password_ages && today - entry.sp_lstchg > entry.sp_max + entry.sp_inact;
}

bool is_in_group(const Identity& account, const std::string& name) {
  errno = 0;
  const group* wanted = getgrnam(name.c_str());
  if (wanted == nullptr) {
    require_answer(errno, "the group " + name);
    return false;
  }
  const gid_t wanted_gid = wanted->gr_gid;
  constexpr int most_groups = 65536;  // The kernel's limit.
  std::vector<gid_t> groups(most_groups);
  int count = most_groups;
  getgrouplist(account.name.c_str(), account.gid, groups.data(), &count);
  groups.resize(std::min(count, most_groups));
  return std::ranges::count(groups, wanted_gid) > 0;
}

}  // namespace

std::optional<Identity> find_identity(const std::string& name) {
  errno = 0;
  const passwd* entry = getpwnam(name.c_str());
  if (entry != nullptr) return Identity{name, entry->pw_uid, entry->pw_gid};
  require_answer(errno, name);
  return std::nullopt;
}

bool is_ordinary(const Identity& account, const AccountPolicy& policy) {
  if (account.uid == 0 || account.gid == 0 || account.uid == policy.caller) return false;
  if (account.uid < policy.min_uid || holds(no_one, account.uid)) return false;
  if (!holds(reserved_uids, account.uid)) return true;
  return std::ranges::any_of(policy.extra_uids,
                             [&](const UidRange& range) { return holds(range, account.uid); });
}

std::optional<std::string> objection_to(const Identity& account, const AccountPolicy& policy) {
  if (!is_ordinary(account, policy)) return account.name + " is root or a system account";
  if (is_scheduler_user(account, policy)) return account.name + " is the scheduler's own account";
  if (has_expired(account)) return "the account " + account.name + " has expired";
  if (policy.groups.empty()) return std::nullopt;
  std::string groups;
  for (const auto& group : policy.groups) {
    if (is_in_group(account, group)) return std::nullopt;
    groups += " " + group;
  }
  return account.name + " is in none of the groups that may run jobs:" + groups;
}

}  // namespace besd
