// The certificates that the service's authority has issued and not revoked.
#pragma once

#include <map>
#include <set>

#include "service/core/logins/login_database.h"
#include "service/model/activity/caller.h"

namespace besd {

// A renewal's serial number is the serial number of the key's first certificate, with a few more digits. A
// renewal counts as long as any certificate for that key does, so a register that is restored from before the
// renewal still knows the renewal.
constexpr size_t first_serial_digits = 34;
inline std::string first_serial_of(const std::string& serial) {
  return serial.substr(0, first_serial_digits);
}

struct IssuedCertificate {
  std::string serial;  // In upper case.
  Role role = Role::user;
  std::string subject;
  std::optional<Time> expires;  // Version 1.0 kept no dates.
  bool is_replaced = false;     // Another certificate of the same subject and role lasts longer.
};

using IssuedCertificates = std::vector<IssuedCertificate>;

// Any thread or process may use a CertificateRegister.
class CertificateRegister {
 public:
  explicit CertificateRegister(const Path& state) : database_(state) {}

  // By first serial number.
  std::map<std::string, Role> roles() const;
  // In the order in which the certificates were issued.
  IssuedCertificates list() const;
  void add(const IssuedCertificates& issued) const;
  // The given certificates take the place of their key's other certificates, and get the key's role. False if
  // the key has been revoked.
  bool renew(IssuedCertificates with_same_key) const;
  // Revokes every certificate that has one of these first serial numbers.
  void revoke(const std::set<std::string>& first_serials) const;

 private:
  LoginDatabase database_;
};

}  // namespace besd
