// Looks after certificates while the service runs. The keeper renews the service's own certificates, and
// takes up a server certificate that has been replaced.
#pragma once

#include "common/log.h"
#include "service/daemon/audit_file.h"
#include "service/daemon/settings.h"

namespace besd {

// Any thread may call the keeper.
class CertificateKeeper {
 public:
  CertificateKeeper(const Settings& settings, HttpServer& server);

  // Throws unless the server's certificate can be used.
  void start();
  // Reads the server's certificate again, changed or not. Throws if the new certificate cannot be used, and
  // the old certificate stays.
  void reload();
  Time server_expiry() const { return server_expiry_; }

 private:
  void tick();
  void renew_if_due();
  std::string tls_files_stamp() const;
  void load_tls();

  const Settings& settings_;
  HttpServer& server_;
  std::atomic<Time> server_expiry_;

  std::mutex mutex_;  // Guards all below.
  AuditFileFollower audit_file_;
  std::string tls_stamp_;
  std::string own_stamp_;
  Time renewal_due_;
  SteadyTime next_try_;  // After a failure.
  ProblemLog problems_;
  std::optional<Ticker> ticker_;
};

}  // namespace besd
