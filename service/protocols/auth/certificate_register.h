// The certificates that the service's authority has issued and not revoked. The file "certificates" decides
// which count, and keeps the form that the first release reads. "certificate-dates" says the rest.
#pragma once

#include <functional>
#include <map>

#include "common/files.h"
#include "service/model/activity/caller.h"

namespace besd {

struct IssuedCertificate {
  std::string serial;  // In upper case.
  Role role = Role::user;
  std::string subject;
  std::optional<Time> expires;  // The first release kept none, so those are learnt as they are used.
  std::string first_serial;     // Of the first certificate for its key. Renewals share it.
  bool is_replaced = false;     // Its subject has another in that role, which lasts longer.
};

using IssuedCertificates = std::vector<IssuedCertificate>;

// All state is in the files, so any thread or process may use it. A file lock guards changes.
class CertificateRegister {
 public:
  explicit CertificateRegister(const Path& state)
      : file_(state / "certificates"), dates_(state / "certificate-dates") {}

  const Path& file() const { return file_; }
  // By serial number.
  std::map<std::string, Role> roles() const;
  // In the order in which they were issued.
  IssuedCertificates list() const;
  void change(const std::function<void(IssuedCertificates&)>& edit) const;

 private:
  Path file_;
  Path dates_;
};

}  // namespace besd
