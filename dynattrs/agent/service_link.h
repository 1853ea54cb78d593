// The agent's connection to besd. The connection starts anew when the agent's certificate, key or authority
// is replaced, and the link renews a certificate of besd's own authority before the certificate expires.
#pragma once

#include "common/client/https_client.h"
#include "common/log.h"

namespace besd {

class ServiceLink {
 public:
  explicit ServiceLink(ClientSettings settings);

  HttpsClient& client();
  // Logs a failure, and tries again later.
  void renew_if_due();

 private:
  std::string files_stamp() const;
  Path newest_certificate() const;
  void connect();
  void renew();

  const ClientSettings settings_;
  // Where a renewed certificate goes: under systemd the unit's state folder, since /etc is read-only to the
  // agent, and otherwise in the old certificate's place.
  const Path renewed_file_;
  const Duration renews_before_;  // Random, so that nodes which were enrolled together do not renew together.
  std::optional<HttpsClient> client_;
  std::string stamp_;
  Time renewal_due_ = Time::max();
  SteadyTime next_try_;
  ProblemLog problems_;
};

}  // namespace besd
