// The file logins.db: password users, issued certificates, tokens and sign-ins to the status page. The besd
// commands change the file while the service runs. A revoked login keeps its row, so that no restore can
// bring the login back.
#pragma once

#include <functional>
#include <memory>
#include <mutex>

#include "common/files.h"

namespace besd {

class Connection;

constexpr const char* login_database_name = "logins.db";

// Any thread may use a LoginDatabase.
class LoginDatabase {
 public:
  using Work = std::function<void(Connection&)>;

  // Makes the file if it is missing. Throws if the file is damaged, or is from a newer besd.
  explicit LoginDatabase(const Path& state);
  ~LoginDatabase();

  // A read never waits for a write. Throws a Refusal if the file cannot be read.
  void read(const Work& work) const;
  // In one transaction, which is on disk when this returns.
  void write(const Work& work) const;
  // Rises with each change to the users or the certificates.
  std::int64_t edition() const;

 private:
  const Path file_;
  mutable std::mutex mutex_;  // Guards reader_.
  std::unique_ptr<Connection> reader_;
};

// In an empty database, which is "main" or an attached database.
void make_login_tables(Connection& connection, std::string_view database);
// Throws unless this release can read the named database.
void require_login_format(Connection& connection, std::string_view database);
void raise_edition(Connection& connection);

}  // namespace besd
