#include "service/protocols/auth/certificates.h"

#include <array>
#include <cstring>

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509.h>

#include "common/failure.h"
#include "common/handle.h"

namespace besd {

namespace {

// The attribute's short name, or its dotted number if OpenSSL does not know it.
std::string attribute_name(const ASN1_OBJECT* attribute) {
  const int id = OBJ_obj2nid(attribute);
  if (id != NID_undef) return OBJ_nid2sn(id);
  std::array<char, 128> number{};
  OBJ_obj2txt(number.data(), number.size(), attribute, 1);
  return number.data();
}

Subject parts_of(const X509_NAME* name) {
  Subject subject;
  for (int i = 0; i < X509_NAME_entry_count(name); ++i) {
    const X509_NAME_ENTRY* entry = X509_NAME_get_entry(name, i);
    unsigned char* value = nullptr;
    const int size = ASN1_STRING_to_UTF8(&value, X509_NAME_ENTRY_get_data(entry));
    check_openssl(size >= 0, "a name in the certificate is not text");
    subject.add(attribute_name(X509_NAME_ENTRY_get_object(entry)), std::string(value, value + size));
    OPENSSL_free(value);
  }
  return subject;
}

}  // namespace

void check_openssl(bool worked, std::string_view what) {
  const unsigned long code = ERR_peek_error();
  const char* reason =
      ERR_SYSTEM_ERROR(code) ? strerrordesc_np(ERR_GET_REASON(code)) : ERR_reason_error_string(code);
  ERR_clear_error();
  if (worked) return;
  if (reason == nullptr) fail("{}", what);
  fail("{}: {}", what, reason);
}

Certificate share_certificate(X509* certificate) {
  X509_up_ref(certificate);
  return {certificate, X509_free};
}

std::vector<Certificate> load_certificates(const Path& file) {
  const std::string text = read_file(file);
  const Handle<BIO, BIO_free> input(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())));
  std::vector<Certificate> certificates;
  while (true) {
    X509* certificate = PEM_read_bio_X509(input.get(), nullptr, nullptr, nullptr);
    if (certificate == nullptr) break;
    certificates.emplace_back(certificate, X509_free);
  }
  check_openssl(!certificates.empty(), file.string() + " holds no PEM certificate");
  return certificates;
}

Subject subject_of(const X509* certificate) { return parts_of(X509_get_subject_name(certificate)); }

Subject issuer_of(const X509* certificate) { return parts_of(X509_get_issuer_name(certificate)); }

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
