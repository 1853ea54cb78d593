// The service's side of common/socket_login.h. Nothing is stored for a caller, and nothing is read from one,
// so no caller can hold up another. The key is only in memory, so a restart ends all credentials.
#pragma once

#include <thread>

#include "common/bytes.h"
#include "common/x509.h"

namespace besd {

class LoginSocket {
 public:
  explicit LoginSocket(const Path& path);
  ~LoginSocket();

  // Nothing if the credential has expired, or was not made for this server. Any thread may call this.
  std::optional<uid_t> uid_in(std::string_view credential, const X509* server) const;

 private:
  void serve(const std::stop_token& stop) const;

  const std::string key_ = random_hex() + random_hex();
  const Descriptor listener_;
  std::jthread thread_;
};

}  // namespace besd
