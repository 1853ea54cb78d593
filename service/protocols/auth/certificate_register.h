// The certificates that the service's authority has issued and not revoked. The file "certificates" decides
// which count, and keeps the form that the first release reads. "certificate-dates" says when they expire.
#pragma once

#include <functional>
#include <map>

#include "common/files.h"
#include "service/model/activity/caller.h"

namespace besd {

// A renewal's serial number is that of its key's first certificate, with a few more digits. It counts as long
// as any certificate for that key does, so a register that is restored from before the renewal still knows
// it.
constexpr size_t first_serial_digits = 34;
inline std::string first_serial_of(const std::string& serial) {
  return serial.substr(0, first_serial_digits);
}

struct IssuedCertificate {
  std::string serial;  // In upper case.
  Role role = Role::user;
  std::string subject;
  std::optional<Time> expires;  // The first release kept none, so those are learnt as they are used.
  bool is_replaced = false;     // Its subject has another in that role, which lasts longer.
};

using IssuedCertificates = std::vector<IssuedCertificate>;

// All state is in the files, so any thread or process may use it. A file lock guards changes.
class CertificateRegister {
 public:
  explicit CertificateRegister(const Path& state)
      : file_(state / "certificates"), dates_(state / "certificate-dates") {}

  const Path& file() const { return file_; }
  // By first serial number.
  std::map<std::string, Role> roles() const;
  // In the order in which they were issued.
  IssuedCertificates list() const;
  void change(const std::function<void(IssuedCertificates&)>& edit) const;

 private:
  Path file_;
  Path dates_;
};

}  // namespace besd
