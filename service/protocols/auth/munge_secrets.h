// The short-lived secrets that stand in for MUNGE credentials. Each secret is "UID.END.HMAC", so nothing is
// stored for a secret. The key is only in memory, so a restart ends all secrets.
#pragma once

#include <sys/types.h>

#include "common/bytes.h"
#include "common/clock.h"

namespace besd {

// Any thread may call the methods.
class MungeSecrets {
 public:
  // A secret lasts from five to ten minutes.
  std::string issue(uid_t uid, SteadyTime now) const;
  // Nothing if the secret has expired, or was not issued here.
  std::optional<uid_t> uid_in(std::string_view secret, SteadyTime now) const;

 private:
  const std::string key_ = random_hex() + random_hex();
};

}  // namespace besd
