#include "service/core/logins/user_table.h"

#include "common/clock.h"
#include "service/core/store/connection.h"

namespace besd {

std::map<std::string, PasswordUser> UserTable::load() const {
  std::map<std::string, PasswordUser> users;
  database_.read([&](Connection& connection) {
    for (Rows rows =
             connection.query("SELECT name, hash, account, is_administrator FROM user WHERE NOT revoked");
         rows.next();)
      users[rows.text(0)] = {rows.text(1), rows.text(2), rows.number(3) != 0};
  });
  return users;
}

// In a restore the later change wins, so "changed" rises even if the clock has gone back.
void UserTable::save(const std::string& name, const PasswordUser& user) const {
  constexpr const char* add_or_change = R"(
      INSERT INTO user VALUES (?1, ?2, ?3, ?4, ?5, 0) ON CONFLICT DO UPDATE SET
        hash = ?2, account = iif(revoked OR ?3 != '', ?3, account), is_administrator = ?4 OR (is_administrator AND NOT revoked),
        changed = max(?5, changed + 1), revoked = 0)";
  database_.write([&](Connection& connection) {
    connection.run(add_or_change, {name, user.hash, user.account, user.administrator ? 1 : 0,
                                   to_milliseconds(current_time())});
    raise_edition(connection);
  });
}

bool UserTable::remove(const std::string& name) const {
  bool is_removed = false;
  database_.write([&](Connection& connection) {
    connection.run(
        "UPDATE user SET revoked = 1, changed = max(?, changed + 1) WHERE name = ? AND NOT revoked",
        {to_milliseconds(current_time()), name});
    is_removed = connection.database().getChanges() > 0;
    raise_edition(connection);
  });
  return is_removed;
}

}  // namespace besd
