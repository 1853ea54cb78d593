#include "service/daemon/certificate_keeper.h"

#include "service/daemon/state_folder.h"
#include "service/protocols/http/tls.h"

namespace besd {

CertificateKeeper::CertificateKeeper(const Settings& settings, HttpServer& server)
    : settings_(settings), server_(server), audit_file_(settings.state) {}

void CertificateKeeper::start() {
  reload();
  ticker_.emplace("certificates", 1s, [this] { tick(); });
}

void CertificateKeeper::reload() {
  const std::lock_guard lock(mutex_);
  next_try_ = {};
  renew_if_due();
  load_tls();
}

void CertificateKeeper::tick() {
  const std::lock_guard lock(mutex_);
  audit_file_.log_new_lines();
  renew_if_due();
  try {
    if (tls_files_stamp() != tls_stamp_) {
      load_tls();
      log_info("now serving with {}, which is valid until {}", settings_.server_certificate().string(),
               format_time(server_expiry_));
    }
  } catch (const std::exception& error) {
    log_error("{}; keeping what was read before", error.what());
  }
}

void CertificateKeeper::renew_if_due() {
  const auto own_files_stamp = [this] {
    return tls_files_stamp() + file_stamp(settings_.state / "admin.crt");
  };
  const bool may_be_due = current_time() >= renewal_due_ || own_files_stamp() != own_stamp_;
  if (!may_be_due || steady_now() < next_try_) return;
  const std::string subject = "renewing the service's own certificates";
  try {
    renewal_due_ = renew_own_certificates(settings_);
    own_stamp_ = own_files_stamp();
    problems_.worked(subject);
  } catch (const std::exception& error) {
    problems_.failed(subject, error.what());
    next_try_ = steady_now() + 1min;
  }
}

std::string CertificateKeeper::tls_files_stamp() const {
  return file_stamp(settings_.server_certificate()) + file_stamp(settings_.server_key());
}

// Files that cannot be used are not tried again until they change.
void CertificateKeeper::load_tls() {
  tls_stamp_ = tls_files_stamp();
  const Time expiry = expiry_of(load_certificates(settings_.server_certificate()).front().get());
  server_.use_tls(make_tls_context(settings_.server_certificate(), settings_.server_key()));
  server_expiry_ = expiry;
}

}  // namespace besd
