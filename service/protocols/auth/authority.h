// The service has a private certificate authority. A certificate that the authority issued counts only while
// its serial number is in the register, which also gives the certificate's role.
#pragma once

#include "service/core/logins/certificate_register.h"
#include "service/protocols/auth/certificates.h"

namespace besd {

struct IssuedPair {
  Certificate certificate;
  std::string key;  // PEM.
  void save(const std::string& prefix) const;
};

// All state is in files, so any thread or process may use an Authority.
class Authority {
 public:
  explicit Authority(const Path& state) : state_(state) {}

  Path certificate_file() const { return state_ / "ca.crt"; }
  CertificateRegister issued() const { return CertificateRegister(state_); }

  void create_if_missing() const;
  IssuedPair issue_for_server(const Strings& host_names) const;
  std::vector<IssuedPair> issue(const std::vector<Subject>& subjects, Role role, int days) const;
  // For a year, with the same key, subject and role. So no private key travels, and only one file changes.
  Certificate renew(const X509* old) const;

 private:
  Path state_;
};

}  // namespace besd
