#include "service/core/logins/certificate_register.h"

#include "service/core/store/connection.h"

namespace besd {

namespace {

void insert_certificates(Connection& connection, const IssuedCertificates& issued) {
  for (const IssuedCertificate& one : issued) {
    connection.run("INSERT INTO certificate VALUES (?, ?, ?, ?, ?, ?, 0)",
                   {one.serial, first_serial_of(one.serial), name_of(one.role), one.subject,
                    to_milliseconds(one.expires.value()), to_milliseconds(current_time())});
  }
  raise_edition(connection);
}

void mark_replaced(IssuedCertificates& all) {
  std::map<std::pair<std::string, Role>, std::optional<Time>> latest;
  for (const IssuedCertificate& one : all) {
    std::optional<Time>& time = latest[{one.subject, one.role}];
    time = std::max(time, one.expires);
  }
  for (IssuedCertificate& one : all)
    one.is_replaced = one.expires && one.expires < latest[{one.subject, one.role}];
}

}  // namespace

std::map<std::string, Role> CertificateRegister::roles() const {
  std::map<std::string, Role> roles;
  for (const IssuedCertificate& one : list()) roles[first_serial_of(one.serial)] = one.role;
  return roles;
}

IssuedCertificates CertificateRegister::list() const {
  IssuedCertificates all;
  database_.read([&](Connection& connection) {
    for (Rows rows = connection.query(
             "SELECT serial, role, subject, expires FROM certificate WHERE NOT revoked ORDER BY rowid");
         rows.next();) {
      all.push_back({rows.text(0), from_name<Role>(rows.text(1)).value_or(Role::user), rows.text(2)});
      if (!rows.is_null(3)) all.back().expires = from_milliseconds(rows.number(3));
    }
  });
  mark_replaced(all);
  return all;
}

void CertificateRegister::add(const IssuedCertificates& issued) const {
  database_.write([&](Connection& connection) { insert_certificates(connection, issued); });
}

bool CertificateRegister::renew(IssuedCertificates with_same_key) const {
  const std::string key = first_serial_of(with_same_key.at(0).serial);
  std::optional<Role> role;
  database_.write([&](Connection& connection) {
    if (Rows row =
            connection.query("SELECT role FROM certificate WHERE first_serial = ? AND NOT revoked", {key});
        row.next())
      role = from_name<Role>(row.text(0));
    if (!role) return;
    for (IssuedCertificate& one : with_same_key) one.role = *role;
    connection.run("DELETE FROM certificate WHERE first_serial = ?", {key});
    insert_certificates(connection, with_same_key);
  });
  return role.has_value();
}

void CertificateRegister::revoke(const std::set<std::string>& first_serials) const {
  database_.write([&](Connection& connection) {
    for (const auto& key : first_serials)
      connection.run("UPDATE certificate SET revoked = 1 WHERE first_serial = ?", {key});
    raise_edition(connection);
  });
}

}  // namespace besd
