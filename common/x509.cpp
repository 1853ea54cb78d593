#include "common/x509.h"

#include <array>

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509.h>

#include "common/bytes.h"
#include "common/failure.h"
#include "common/handle.h"

namespace besd {

void check_openssl(bool worked, std::string_view what) {
  const unsigned long code = ERR_peek_error();
  ERR_clear_error();
  if (worked) return;
  if (ERR_SYSTEM_ERROR(code)) fail("{}: {}", what, std::generic_category().message(ERR_GET_REASON(code)));
  const char* reason = ERR_reason_error_string(code);
  if (reason == nullptr) fail("{}", what);
  fail("{}: {}", what, reason);
}

Key load_key(const Path& file) {
  const std::string text = read_file(file);
  const Handle<BIO, BIO_free> input(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())));
  Key key(PEM_read_bio_PrivateKey(input.get(), nullptr, nullptr, nullptr), EVP_PKEY_free);
  check_openssl(key != nullptr, "cannot read the key " + file.string());
  return key;
}

std::string pem_of(const EVP_PKEY* key) {
  return written_as_pem([&](BIO* output) {
    return PEM_write_bio_PrivateKey(output, key, nullptr, nullptr, 0, nullptr, nullptr);
  });
}

Certificate share_certificate(X509* certificate) {
  X509_up_ref(certificate);
  return {certificate, X509_free};
}

std::vector<Certificate> parse_certificates(std::string_view pem, const std::string& source) {
  const Handle<BIO, BIO_free> input(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())));
  std::vector<Certificate> certificates;
  while (true) {
    X509* certificate = PEM_read_bio_X509(input.get(), nullptr, nullptr, nullptr);
    if (certificate == nullptr) break;
    certificates.emplace_back(certificate, X509_free);
  }
  check_openssl(!certificates.empty(), source + " holds no PEM certificate");
  return certificates;
}

std::vector<Certificate> load_certificates(const Path& file) {
  return parse_certificates(read_file(file), file);
}

std::string written_as_pem(const std::function<int(BIO*)>& write) {
  const Handle<BIO, BIO_free> output(BIO_new(BIO_s_mem()));
  check_openssl(write(output.get()) == 1, "cannot write PEM");
  char* data = nullptr;
  const long size = BIO_get_mem_data(output.get(), &data);
  return {data, static_cast<size_t>(size)};
}

std::string pem_of(const X509* certificate) {
  return written_as_pem([&](BIO* output) { return PEM_write_bio_X509(output, certificate); });
}

std::string fingerprint_of(const X509* certificate) {
  std::string der(i2d_X509(certificate, nullptr), '\0');
  auto* end = reinterpret_cast<unsigned char*>(der.data());
  i2d_X509(certificate, &end);
  return sha256_hex(der);
}

bool is_from_besd(const X509* certificate) {
  std::array<char, 256> issuer{};
  X509_NAME_get_text_by_NID(X509_get_issuer_name(certificate), NID_commonName, issuer.data(), issuer.size());
  return std::string_view(issuer.data()).starts_with(own_authority_name);
}

Time expiry_of(const X509* certificate) {
  tm parts{};
  ASN1_TIME_to_tm(X509_get0_notAfter(certificate), &parts);
  return from_unix_seconds(timegm(&parts));
}

std::string serial_of(const X509* certificate) {
  const ASN1_INTEGER* serial = X509_get0_serialNumber(certificate);
  std::string text;
  for (int i = 0; i < ASN1_STRING_length(serial); ++i)
    text += fmt::format("{:02X}", ASN1_STRING_get0_data(serial)[i]);
  return text;
}

}  // namespace besd
