#include "service/protocols/auth/authority.h"

#include <algorithm>

#include <arpa/inet.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "common/bytes.h"
#include "common/failure.h"
#include "common/handle.h"

namespace besd {

namespace {

using Extensions = std::vector<std::pair<int, std::string>>;

void set_subject(X509* certificate, const Subject& subject) {
  for (const auto& [attribute, value] : subject.parts()) {
    const int added = X509_NAME_add_entry_by_txt(
        X509_get_subject_name(certificate), attribute.c_str(), MBSTRING_UTF8,
        reinterpret_cast<const unsigned char*>(value.data()), static_cast<int>(value.size()), -1, 0);
    check_openssl(added == 1, fmt::format("{}={} cannot be part of a subject", attribute, in_quotes(value)));
  }
}

// Adds the key identifiers, and then the given extensions.
void add_extensions(X509* certificate, X509* issuer, const Extensions& extensions) {
  X509V3_CTX context{};
  X509V3_set_ctx(&context, issuer, certificate, nullptr, nullptr, 0);
  Extensions all{{NID_subject_key_identifier, "hash"}, {NID_authority_key_identifier, "keyid"}};
  all.insert(all.end(), extensions.begin(), extensions.end());
  for (const auto& [id, value] : all) {
    const Handle<X509_EXTENSION, X509_EXTENSION_free> extension(
        X509V3_EXT_conf_nid(nullptr, &context, id, value.c_str()));
    const bool added = extension != nullptr && X509_add_ext(certificate, extension.get(), -1) == 1;
    check_openssl(added, "cannot add the extension " + value);
  }
}

// Whoever signs. A signer with no certificate signs for itself.
struct Signer {
  Certificate certificate;
  Key key;
};

Signer signer_in(const Path& state) {
  return {load_certificates(state / "ca.crt").front(), load_key(state / "ca.key")};
}

// With this first byte the number has no leading zero to lose, so the serial reads back as registered.
std::string new_serial() { return "7F" + random_hex(); }

Certificate certify(EVP_PKEY* key, const Subject& subject, int days, const Extensions& extensions,
                    const Signer& signer, const std::string& serial = new_serial()) {
  Certificate certificate(X509_new(), X509_free);
  X509* made = certificate.get();
  X509_set_version(made, X509_VERSION_3);
  const Handle<ASN1_INTEGER, ASN1_INTEGER_free> number(s2i_ASN1_INTEGER(nullptr, ("0x" + serial).c_str()));
  X509_set_serialNumber(made, number.get());
  X509_gmtime_adj(X509_getm_notBefore(made), -3600);  // For clocks that are behind.
  X509_time_adj_ex(X509_getm_notAfter(made), days, 0, nullptr);
  X509_set_pubkey(made, key);
  set_subject(made, subject);

  X509* issuer = signer.certificate ? signer.certificate.get() : made;
  X509_set_issuer_name(made, X509_get_subject_name(issuer));
  add_extensions(made, issuer, extensions);
  EVP_PKEY* signing_key = signer.certificate ? signer.key.get() : key;
  check_openssl(X509_sign(made, signing_key, EVP_sha256()) > 0, "cannot sign the certificate");
  return certificate;
}

// Elliptic-curve keys make a handshake far cheaper than RSA.
IssuedPair make_pair(const Subject& subject, int days, const Extensions& extensions, const Signer& signer) {
  const Key key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"), EVP_PKEY_free);
  return {certify(key.get(), subject, days, extensions, signer), pem_of(key.get())};
}

IssuedCertificate entry_for(const X509* certificate, Role role) {
  const std::string serial = serial_of(certificate);
  return {.serial = serial,
          .role = role,
          .subject = subject_of(certificate).text(),
          .expires = expiry_of(certificate)};
}

Extensions end_entity(const char* usage) {
  return {{NID_basic_constraints, "critical,CA:FALSE"},
          {NID_key_usage, "critical,digitalSignature"},
          {NID_ext_key_usage, usage}};
}

bool is_ip_address(const std::string& name) {
  if (contains(name, ":")) return true;  // Only IPv6 has colons.
  in_addr address{};
  return inet_pton(AF_INET, name.c_str(), &address) == 1;
}

}  // namespace

void IssuedPair::save(const std::string& prefix) const {
  write_file_atomically(prefix + ".key", key);
  write_file_atomically(prefix + ".crt", pem_of(certificate.get()), 0644);
}

void Authority::create_if_missing() const {
  if (std::filesystem::exists(certificate_file())) return;
  const Extensions extensions{{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                              {NID_key_usage, "critical,keyCertSign,cRLSign"}};
  const Subject subject =
      Subject::parse(fmt::format("/O=besd/CN={} {}", own_authority_name, random_hex().substr(0, 8)));
  constexpr int days = 20 * 365;
  const IssuedPair pair = make_pair(subject, days, extensions, Signer{});
  pair.save(state_ / "ca");
}

IssuedPair Authority::issue_for_server(const Strings& host_names) const {
  Strings names;
  for (const auto& name : host_names) {
    const char* kind = is_ip_address(name) ? "IP:" : "DNS:";
    names.push_back(kind + name);
  }
  Extensions extensions = end_entity("serverAuth");
  extensions.emplace_back(NID_subject_alt_name, join(names, ","));
  return make_pair(Subject::parse("/O=besd/CN=besd server"), 825, extensions, signer_in(state_));
}

std::vector<IssuedPair> Authority::issue(const std::vector<Subject>& subjects, Role role, int days) const {
  const Signer signer = signer_in(state_);
  std::vector<IssuedPair> pairs;
  pairs.reserve(subjects.size());
  for (const Subject& subject : subjects)
    pairs.push_back(make_pair(subject, days, end_entity("clientAuth"), signer));
  IssuedCertificates entries;
  for (const IssuedPair& pair : pairs) entries.push_back(entry_for(pair.certificate.get(), role));
  issued().add(entries);
  return pairs;
}

Certificate Authority::renew(const X509* old) const {
  constexpr int days = 365;
  const std::string old_serial = serial_of(old);
  const std::string first_serial = first_serial_of(old_serial);
  // With these digits the serial has 20 bytes, which is the most that X.509 allows.
  const std::string serial = first_serial + random_hex().substr(0, 6);
  Certificate renewed = certify(X509_get0_pubkey(old), subject_of(old), days, end_entity("clientAuth"),
                                signer_in(state_), serial);
  // The old certificate stays listed, since the answer may be lost.
  if (!issued().renew({entry_for(old, Role::node), entry_for(renewed.get(), Role::node)}))
    fail("the certificate {} has been revoked; ask the operator for a new one", subject_of(old).text());
  return renewed;
}

}  // namespace besd
