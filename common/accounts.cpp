#include "common/accounts.h"

#include <array>
#include <vector>

#include <grp.h>
#include <pwd.h>
#include <unistd.h>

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
