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
constexpr size_t register_fields = 3;  // Serial number, role, subject.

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
  for (const auto& [attribute, value] : subject.parts()) {
    const int added = X509_NAME_add_entry_by_txt(
        X509_get_subject_name(made), attribute.c_str(), MBSTRING_UTF8,
        reinterpret_cast<const unsigned char*>(value.data()), static_cast<int>(value.size()), -1, 0);
    check_openssl(added == 1, fmt::format("{}={} cannot be part of a subject", attribute, in_quotes(value)));
  }

  const Certificate issuer = authority.empty() ? certificate : load_certificates(authority).front();
  const Key issuer_key = authority.empty() ? nullptr : load_key(Path(authority).replace_extension("key"));
  X509_set_issuer_name(made, X509_get_subject_name(issuer.get()));
  X509V3_CTX context{};
  X509V3_set_ctx(&context, issuer.get(), made, nullptr, nullptr, 0);
  Extensions all{{NID_subject_key_identifier, "hash"}, {NID_authority_key_identifier, "keyid"}};
  all.insert(all.end(), extensions.begin(), extensions.end());
  for (const auto& [id, value] : all) {
    const Handle<X509_EXTENSION, X509_EXTENSION_free> extension(
        X509V3_EXT_conf_nid(nullptr, &context, id, value.c_str()));
    check_openssl(extension != nullptr && X509_add_ext(made, extension.get(), -1) == 1,
                  "cannot add the extension " + value);
  }
  check_openssl(X509_sign(made, issuer_key ? issuer_key.get() : key.get(), EVP_sha256()) > 0,
                "cannot sign the certificate");
  return {pem_of([&](BIO* output) { return PEM_write_bio_X509(output, made); }), pem_of([&](BIO* output) {
            return PEM_write_bio_PrivateKey(output, key.get(), nullptr, nullptr, 0, nullptr, nullptr);
          })};
}

Extensions end_entity(const char* usage) {
  return {{NID_basic_constraints, "critical,CA:FALSE"},
          {NID_key_usage, "critical,digitalSignature"},
          {NID_ext_key_usage, usage}};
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
  make_pair(Subject::parse("/O=besd/CN=besd authority " + random_token().substr(0, 8)), 20 * 365, extensions,
            "")
      .save(state_ / "ca");
}

IssuedPair Authority::issue_for_server(const Strings& host_names) const {
  Strings names;
  for (const auto& name : host_names) {
    in_addr address{};
    names.push_back(
        (contains(name, ":") || inet_pton(AF_INET, name.c_str(), &address) == 1 ? "IP:" : "DNS:") + name);
  }
  Extensions extensions = end_entity("serverAuth");
  extensions.emplace_back(NID_subject_alt_name, join(names, ","));
  return make_pair(Subject::parse("/O=besd/CN=besd server"), 825, extensions, certificate_file());
}

IssuedPair Authority::issue(const Subject& subject, Role role, int days) const {
  const std::string serial = "7F" + random_token();
  IssuedPair pair = make_pair(subject, days, end_entity("clientAuth"), certificate_file(), serial);
  change_records(register_file(), register_fields,
                 [&](Records& records) { records.push_back({serial, name_of(role), subject.text()}); });
  return pair;
}

size_t Authority::revoke(const Subject& subject) const {
  size_t removed = 0;
  change_records(register_file(), register_fields, [&](Records& records) {
    removed = std::erase_if(records, [&](const Strings& record) { return record[2] == subject.text(); });
  });
  return removed;
}

std::map<std::string, Role> Authority::roles() const {
  std::map<std::string, Role> roles;
  for (const Strings& record : read_records(register_file(), register_fields)) {
    const auto role = from_name<Role>(record[1]);
    if (!role) fail("{}: {} is not a role", register_file().string(), in_quotes(record[1]));
    roles[lower(record[0])] = *role;
  }
  return roles;
}

}  // namespace besd
