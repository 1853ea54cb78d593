#include "dynattrs/agent/service_link.h"

#include <random>

#include <openssl/x509.h>
#include <unistd.h>

#include "common/failure.h"
#include "common/json.h"
#include "common/process.h"

namespace besd {

namespace {

constexpr Duration report_timeout = 30s;

Path renewed_file_for(const ClientSettings& settings) {
  const std::string state = environment_value("STATE_DIRECTORY");
  return state.empty() ? settings.cert : Path(state) / "renewed.crt";
}

// Before "besd check" warns, which is 30 days before the end.
Duration random_renewal_margin() {
  std::random_device random;
  return std::chrono::hours(std::uniform_int_distribution(35 * 24, 60 * 24)(random));
}

// The file may hold the key as well.
std::string with_certificate_replaced(std::string text, const std::string& pem) {
  constexpr std::string_view last_line = "-----END CERTIFICATE-----";
  const size_t start = text.find("-----BEGIN CERTIFICATE-----");
  const size_t end = text.find(last_line, start);
  if (end == std::string::npos) return pem + text;
  return text.replace(start, end + last_line.size() - start, trim(pem));
}

}  // namespace

ServiceLink::ServiceLink(ClientSettings settings)
    : settings_(std::move(settings)),
      renewed_file_(renewed_file_for(settings_)),
      renews_before_(random_renewal_margin()) {}

std::string ServiceLink::files_stamp() const {
  return file_stamp(settings_.cert) + file_stamp(settings_.key) + file_stamp(settings_.ca) +
         file_stamp(renewed_file_);
}

HttpsClient& ServiceLink::client() {
  if (const std::string stamp = files_stamp(); !client_ || stamp != stamp_) {
    if (client_) log_info("the certificate, its key or the authority has changed; connecting again");
    connect();
    stamp_ = stamp;
  }
  return *client_;
}

// An operator's new key has the last word over any renewal of the old key.
Path ServiceLink::newest_certificate() const {
  if (!contains(try_read_file(renewed_file_).value_or(""), "-----END CERTIFICATE-----"))
    return settings_.cert;
  const Certificate given = load_certificates(settings_.cert).front();
  const Certificate renewed = load_certificates(renewed_file_).front();
  const bool has_same_key = EVP_PKEY_eq(X509_get0_pubkey(given.get()), X509_get0_pubkey(renewed.get())) == 1;
  return has_same_key && expiry_of(renewed.get()) > expiry_of(given.get()) ? renewed_file_ : settings_.cert;
}

void ServiceLink::connect() {
  ClientSettings settings = settings_;
  client_.reset();
  renewal_due_ = Time::max();
  next_try_ = {};
  if (settings.proof() == ClientSettings::Proof::certificate) {
    settings.cert = newest_certificate();
    const Certificate own = load_certificates(settings.cert).front();
    if (is_from_besd(own.get())) renewal_due_ = expiry_of(own.get()) - renews_before_;
  }
  client_.emplace(settings, report_timeout);
}

void ServiceLink::renew_if_due() {
  if (current_time() < renewal_due_ || steady_now() < next_try_) return;
  const std::string subject = "renewing the certificate";
  try {
    renew();
    problems_.worked(subject);
  } catch (const std::exception& error) {
    problems_.failed(subject, error.what());
  }
  next_try_ = steady_now() + 1h;
}

void ServiceLink::renew() {
  // besd stops warning of a certificate that has been renewed, so no renewal is asked for that could not be
  // kept.
  const Path file = std::filesystem::weakly_canonical(renewed_file_);
  checked(access(file.parent_path().c_str(), W_OK), "cannot write in", file.parent_path().native());
  const HttpAnswer answer = client().send("POST", settings_.base_url() + "/api/v1/certificate/renew", {}, "");
  if (answer.status != 201) fail("HTTP {}: {}", answer.status, trim(answer.body));
  const std::string pem = parse_json(answer.body).at("certificate");
  const Time expires = expiry_of(parse_certificates(pem, "the answer").front().get());

  const std::string text = with_certificate_replaced(try_read_file(file).value_or(""), pem);
  write_file_atomically(file, text, contains(text, "PRIVATE KEY") ? 0600 : 0644);
  log_info("renewed the certificate until {}, in {}", format_time(expires), file.string());
}

}  // namespace besd
