// A password is checked either against our own file of hashes or through PAM.
#pragma once

#include <map>

#include "common/files.h"
#include "common/text.h"

namespace besd {

struct PasswordUser {
  std::string hash;
  std::string account;  // Empty for the account of the same name.
  bool administrator = false;
};

// All state is in the file, so any thread or process may use a UserFile. A file lock guards changes.
class UserFile {
 public:
  explicit UserFile(const Path& state) : file_(state / "users") {}

  const Path& file() const { return file_; }
  std::map<std::string, PasswordUser> load() const;
  // Adds the user, or changes its password. An account or a role that it had is kept.
  void save(const std::string& name, const std::string& password, const std::string& account,
            bool administrator) const;
  bool remove(const std::string& name) const;

 private:
  Path file_;
};

// Both are slow on purpose. An empty hash matches nothing, but takes as long.
bool matches_hash(const std::string& password, const std::string& hash);
// An empty folder means the system's /etc/pam.d. With no password, it asks only whether the account is still
// good.
bool pam_accepts(const std::string& service, const Path& folder, const std::string& name,
                 const std::optional<std::string>& password, const std::string& source);

}  // namespace besd
