#include "service/protocols/auth/authority.h"

#include <arpa/inet.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "common/bytes.h"
#include "common/failure.h"
#include "common/handle.h"
#include "service/protocols/auth/record_file.h"

namespace besd {

namespace {

using Key = Handle<EVP_PKEY, EVP_PKEY_free>;
using Extensions = std::vector<std::pair<int, std::string>>;
// A record of the register has these fields.
constexpr size_t register_serial = 0;
constexpr size_t register_role = 1;
constexpr size_t register_subject = 2;
constexpr size_t register_fields = 3;

template <class Write>
std::string pem_of(Write write) {
  const Handle<BIO, BIO_free> output(BIO_new(BIO_s_mem()));
  check_openssl(write(output.get()) == 1, "cannot write PEM");
  char* data = nullptr;
  const long size = BIO_get_mem_data(output.get(), &data);
  return {data, static_cast<size_t>(size)};
}

Key load_key(const Path& file) {
  const std::string text = read_file(file);
  const Handle<BIO, BIO_free> input(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())));
  Key key(PEM_read_bio_PrivateKey(input.get(), nullptr, nullptr, nullptr));
  check_openssl(key != nullptr, "cannot read " + file.string());
  return key;
}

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

// Self-signed if `authority` is empty. Elliptic-curve keys make a handshake far cheaper than RSA.
IssuedPair make_pair(const Subject& subject, int days, const Extensions& extensions, const Path& authority,
                     const std::string& serial = random_token()) {
  const Key key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"));
  const Certificate certificate(X509_new(), X509_free);
  X509* made = certificate.get();
  X509_set_version(made, X509_VERSION_3);
  const Handle<ASN1_INTEGER, ASN1_INTEGER_free> number(s2i_ASN1_INTEGER(nullptr, ("0x" + serial).c_str()));
  X509_set_serialNumber(made, number.get());
  X509_gmtime_adj(X509_getm_notBefore(made), -3600);  // For clocks that are behind.
  X509_time_adj_ex(X509_getm_notAfter(made), days, 0, nullptr);
  X509_set_pubkey(made, key.get());
  set_subject(made, subject);

  Certificate issuer = certificate;
  Key authority_key;
  if (!authority.empty()) {
    issuer = load_certificates(authority).front();
    authority_key = load_key(Path(authority).replace_extension("key"));
  }
  X509_set_issuer_name(made, X509_get_subject_name(issuer.get()));
  add_extensions(made, issuer.get(), extensions);
  EVP_PKEY* signing_key = authority_key ? authority_key.get() : key.get();
  check_openssl(X509_sign(made, signing_key, EVP_sha256()) > 0, "cannot sign the certificate");

  IssuedPair pair;
  pair.certificate = pem_of([&](BIO* output) { return PEM_write_bio_X509(output, made); });
  pair.key = pem_of([&](BIO* output) {
    return PEM_write_bio_PrivateKey(output, key.get(), nullptr, nullptr, 0, nullptr, nullptr);
  });
  return pair;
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
  write_file_atomically(prefix + ".crt", certificate, 0644);
}

void Authority::create_if_missing() const {
  if (std::filesystem::exists(certificate_file())) return;
  const Extensions extensions{{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                              {NID_key_usage, "critical,keyCertSign,cRLSign"}};
  const Subject subject = Subject::parse("/O=besd/CN=besd authority " + random_token().substr(0, 8));
  constexpr int days = 20 * 365;
  const IssuedPair pair = make_pair(subject, days, extensions, /*authority=*/"");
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
  return make_pair(Subject::parse("/O=besd/CN=besd server"), 825, extensions, certificate_file());
}

IssuedPair Authority::issue(const Subject& subject, Role role, int days) const {
  // With this first byte the number has no leading zero to lose, so it reads back as it is registered.
  const std::string serial = "7F" + random_token();
  IssuedPair pair = make_pair(subject, days, end_entity("clientAuth"), certificate_file(), serial);
  change_records(register_file(), register_fields,
                 [&](Records& records) { records.push_back({serial, name_of(role), subject.text()}); });
  return pair;
}

size_t Authority::revoke(const Subject& subject) const {
  size_t removed = 0;
  change_records(register_file(), register_fields, [&](Records& records) {
    removed = std::erase_if(
        records, [&](const Strings& record) { return record[register_subject] == subject.text(); });
  });
  return removed;
}

std::map<std::string, Role> Authority::roles() const {
  std::map<std::string, Role> roles;
  for (const Strings& record : read_records(register_file(), register_fields)) {
    const auto role = from_name<Role>(record[register_role]);
    if (!role) fail("{}: {} is not a role", register_file().string(), in_quotes(record[register_role]));
    roles[lower(record[register_serial])] = *role;
  }
  return roles;
}

}  // namespace besd
