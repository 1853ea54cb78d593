#include "service/protocols/auth/certificates.h"

#include <array>

#include <openssl/x509.h>

namespace besd {

namespace {

// The attribute's short name, or its dotted number if OpenSSL does not know the attribute.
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

Subject subject_of(const X509* certificate) { return parts_of(X509_get_subject_name(certificate)); }

Subject issuer_of(const X509* certificate) { return parts_of(X509_get_issuer_name(certificate)); }

}  // namespace besd
