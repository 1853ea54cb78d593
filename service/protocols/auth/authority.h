// The service has a private certificate authority. A certificate that it issued counts only while
// its serial number is in the register, which also gives its role.
#pragma once

#include <map>

#include "service/model/activity/caller.h"
#include "service/protocols/auth/certificates.h"

namespace besd {

struct IssuedPair {
  std::string certificate;  // PEM.
  std::string key;
  void save(const std::string& prefix) const;
};

// All state is in files, so any thread or process may use an Authority. A file lock guards changes
// to the register.
class Authority {
 public:
  explicit Authority(const Path& state) : state_(state) {}

  Path certificate_file() const { return state_ / "ca.crt"; }
  Path register_file() const { return state_ / "certificates"; }

  void create_if_missing() const;
  IssuedPair issue_for_server(const Strings& host_names) const;
  IssuedPair issue(const Subject& subject, Role role, int days) const;
  // Gives how many certificates had that subject.
  size_t revoke(const Subject& subject) const;
  // By serial number.
  std::map<std::string, Role> roles() const;

 private:
  Path state_;
};

}  // namespace besd
