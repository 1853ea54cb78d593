// A password is checked either against our own table of hashes or through PAM.
#pragma once

#include "common/text.h"
#include "service/core/logins/user_table.h"

namespace besd {

// Checks the names and the password, and then saves the user with the password's hash.
void set_password(const UserTable& users, const std::string& name, const std::string& password,
                  const std::string& account, bool administrator);

// Both are slow on purpose. An empty hash matches nothing, but takes as long.
bool matches_hash(const std::string& password, const std::string& hash);
// An empty folder means the system's /etc/pam.d. With no password, asks PAM only whether the account is still
// good.
bool pam_accepts(const std::string& service, const Path& folder, const std::string& name,
                 const std::optional<std::string>& password, const std::string& source);

}  // namespace besd
