// These functions look up the operating system's accounts and host name. Any thread may call them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <sys/types.h>

namespace besd {

struct Account {
  std::string name;
  uid_t uid = 0;
  gid_t gid = 0;
  std::string home;
};

std::optional<Account> find_account(const std::string& name);
// An id with no entry, as in some containers, is named by its number.
Account account_of(uid_t uid);
std::string group_name(gid_t gid);
// The names of all the account's groups. The answer is kept for a minute, since a directory service may be
// slow.
std::vector<std::string> groups_of(const std::string& account);
std::string host_name();
// Up to the first dot, as schedulers name nodes.
std::string short_host_name();

}  // namespace besd
