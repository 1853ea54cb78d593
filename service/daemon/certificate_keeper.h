// Looks after certificates while the service runs. It renews the service's own, takes up a server certificate
// that has been replaced, and notes when the first release's certificates expire as they are used.
#pragma once

#include "common/log.h"
#include "service/daemon/audit_file.h"
#include "service/daemon/settings.h"

namespace besd {

// Any thread may call it.
class CertificateKeeper {
 public:
  CertificateKeeper(const Settings& settings, HttpServer& server);

  // Throws unless the server's certificate can be used.
  void start();
  // Reads it again, changed or not. Throws if it cannot be used, and the old one stays.
  void reload();
  void note_seen(const std::string& serial, Time expires);
  Time server_expiry() const { return server_expiry_; }

 private:
  void tick();
  void renew_if_due();
  std::string tls_files_stamp() const;
  void load_tls();
  void save_seen();

  const Settings& settings_;
  HttpServer& server_;
  std::atomic<Time> server_expiry_;

  std::mutex seen_mutex_;  // Guards these two.
  std::set<std::string> undated_;
  std::map<std::string, Time> seen_;  // Of those that were undated, and not saved yet.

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
