#include "common/accounts.h"

#include <array>
#include <map>
#include <mutex>

#include <grp.h>
#include <pwd.h>
#include <unistd.h>

#include "common/clock.h"

namespace besd {

namespace {

template <class Key>
std::optional<Account> look_up(int (*query)(Key, passwd*, char*, size_t, passwd**), Key key) {
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 16384> buffer;
  const int error = query(key, &entry, buffer.data(), buffer.size(), &found);
  if (error != 0 || found == nullptr) return std::nullopt;
  return Account{entry.pw_name, entry.pw_uid, entry.pw_gid, entry.pw_dir};
}

using Names = std::vector<std::string>;

Names look_up_groups(const std::string& name) {
  const auto account = find_account(name);
  if (!account) return {};
  constexpr int most_groups = 65536;  // The kernel's limit.
  std::vector<gid_t> ids(most_groups);
  int count = most_groups;
  getgrouplist(name.c_str(), account->gid, ids.data(), &count);
  Names names;
  for (int i = 0; i < std::min(count, most_groups); ++i) names.push_back(group_name(ids[i]));
  return names;
}

}  // namespace

std::optional<Account> find_account(const std::string& name) { return look_up(getpwnam_r, name.c_str()); }

Account account_of(uid_t uid) {
  return look_up(getpwuid_r, uid).value_or(Account{std::to_string(uid), uid, uid, "/"});
}

std::string group_name(gid_t gid) {
  group entry{};
  group* found = nullptr;
  std::vector<char> buffer(1 << 20);
  getgrgid_r(gid, &entry, buffer.data(), buffer.size(), &found);
  return found != nullptr ? entry.gr_name : std::to_string(gid);
}

std::vector<std::string> groups_of(const std::string& account) {
  static std::mutex mutex;  // Guards known.
  static std::map<std::string, std::pair<SteadyTime, Names>> known;
  std::unique_lock lock(mutex);
  const auto found = known.find(account);
  if (found != known.end() && steady_now() < found->second.first) return found->second.second;

  lock.unlock();
  Names groups = look_up_groups(account);
  lock.lock();
  known[account] = {steady_now() + 1min, groups};
  return groups;
}

std::string short_host_name() {
  const std::string name = host_name();
  return name.substr(0, name.find('.'));
}

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

}  // namespace besd
