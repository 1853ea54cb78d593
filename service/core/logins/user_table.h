// The users who log in with a password of the service's own.
#pragma once

#include <map>

#include "service/core/logins/login_database.h"

namespace besd {

struct PasswordUser {
  std::string hash;
  std::string account;  // Empty for the account of the same name.
  bool administrator = false;
};

// Any thread or process may use a UserTable.
class UserTable {
 public:
  explicit UserTable(const Path& state) : database_(state) {}

  std::map<std::string, PasswordUser> load() const;
  // Adds the user, or changes the password. An account or a role that the user had is kept.
  void save(const std::string& name, const PasswordUser& user) const;
  bool remove(const std::string& name) const;

 private:
  LoginDatabase database_;
};

}  // namespace besd
