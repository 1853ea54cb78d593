#include "service/protocols/auth/trust.h"

#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "common/failure.h"
#include "common/handle.h"

namespace besd {

namespace {

void free_stack(STACK_OF(X509) * stack) { sk_X509_free(stack); }

// An authority that has no CRL here revokes nothing. An authority whose CRL has expired is not believed.
int allow_missing_crl(int verified, X509_STORE_CTX* context) {
  if (verified != 0) return 1;
  const bool only_missing_crl = X509_STORE_CTX_get_error(context) == X509_V_ERR_UNABLE_TO_GET_CRL;
  return only_missing_crl ? 1 : 0;
}

bool is_proxy(X509* certificate) { return (X509_get_extension_flags(certificate) & EXFLAG_PROXY) != 0; }

// An independent proxy, or a proxy with a policy that we cannot read, does not carry its issuer's rights.
// Globus's "limited" proxy is such a proxy, and must not start jobs.
bool inherits_all(X509* proxy) {
  const Handle<PROXY_CERT_INFO_EXTENSION, PROXY_CERT_INFO_EXTENSION_free> info(
      static_cast<PROXY_CERT_INFO_EXTENSION*>(X509_get_ext_d2i(proxy, NID_proxyCertInfo, nullptr, nullptr)));
  return info && OBJ_obj2nid(info->proxyPolicy->policyLanguage) == NID_id_ppl_inheritAll;
}

}  // namespace

Trust::Trust(const Path& own_authority, const Path& folder)
    : store_(X509_STORE_new(), X509_STORE_free), own_(load_certificates(own_authority).front()) {
  X509_STORE_set_flags(store_.get(),
                       X509_V_FLAG_ALLOW_PROXY_CERTS | X509_V_FLAG_CRL_CHECK | X509_V_FLAG_CRL_CHECK_ALL);
  X509_STORE_set_verify_cb(store_.get(), allow_missing_crl);
  add_authority(own_authority, own_);
  if (folder.empty()) return;
  // Read now, not on demand, so that a bad file shows at a reload and not at some user's login.
  for (const Path& file : entries_of(folder)) {
    const std::string suffix = file.extension();
    // OpenSSL names an authority's file HASH.0, and its CRL's file HASH.r0.
    const bool is_authority = suffix.size() > 1 && parse_number<unsigned>(suffix.substr(1));
    const bool is_crl = suffix.starts_with(".r") && parse_number<unsigned>(suffix.substr(2));
    if (is_crl) add_revocations(file);
    if (!is_authority) continue;
    for (const Certificate& certificate : load_certificates(file)) {
      add_authority(file, certificate);
      policies_.add(file, certificate.get());
    }
  }
  const bool only_our_own = expiries_.size() == 1;
  if (only_our_own)
    fail("{} holds no authority with a name like 1a2b3c4d.0; run: openssl rehash {}", folder.string(),
         folder.string());
}

void Trust::add_authority(const Path& file, const Certificate& certificate) {
  check_openssl(X509_STORE_add_cert(store_.get(), certificate.get()) == 1, "cannot use " + file.string());
  expiries_.push_back({"authority", file, expiry_of(certificate.get())});
}

void Trust::add_revocations(const Path& file) {
  const Handle<BIO, BIO_free> input(BIO_new_file(file.c_str(), "r"));
  Handle<X509_CRL, X509_CRL_free> list;
  if (input) list.reset(PEM_read_bio_X509_CRL(input.get(), nullptr, nullptr, nullptr));
  const bool added = list && X509_STORE_add_crl(store_.get(), list.get()) == 1;
  check_openssl(added, file.string() + " holds no PEM CRL");
  const ASN1_TIME* update = X509_CRL_get0_nextUpdate(list.get());
  tm next{};
  if (update != nullptr && ASN1_TIME_to_tm(update, &next) == 1) {
    expiries_.push_back({"crl", file, from_unix_seconds(timegm(&next))});
  }
}

VerifiedChain Trust::verify(const std::vector<Certificate>& chain) const {
  const Handle<STACK_OF(X509), free_stack> untrusted(sk_X509_new_null());
  for (const Certificate& certificate : chain) sk_X509_push(untrusted.get(), certificate.get());
  const Handle<X509_STORE_CTX, X509_STORE_CTX_free> context(X509_STORE_CTX_new());
  X509_STORE_CTX_init(context.get(), store_.get(), chain.at(0).get(), untrusted.get());
  X509_STORE_CTX_set_default(context.get(), "ssl_client");
  const bool believed = X509_verify_cert(context.get()) == 1;
  check_openssl(true, "");  // Leaves nothing in the thread's error queue for the next TLS call to trip on.
  if (!believed)
    fail("the certificate {} is not accepted: {}", subject_of(chain[0].get()).text(),
         X509_verify_cert_error_string(X509_STORE_CTX_get_error(context.get())));

  VerifiedChain verified{.expiry = expiry_of(chain[0].get())};
  std::vector<Certificate> without_proxies;
  const STACK_OF(X509)* path = X509_STORE_CTX_get0_chain(context.get());
  for (int i = 0; i < sk_X509_num(path); ++i) {
    X509* link = sk_X509_value(path, i);
    if (is_proxy(link) && !inherits_all(link))
      fail("the proxy {} is limited or independent; use a full proxy", subject_of(link).text());
    if (!is_proxy(link)) without_proxies.push_back(share_certificate(link));
    verified.expiry = std::min(verified.expiry, expiry_of(link));
    if (i == 0 || i + 1 < sk_X509_num(path)) verified.path.push_back(share_certificate(link));
    verified.ours = X509_cmp(link, own_.get()) == 0;  // The last link, which is the root, decides.
  }
  verified.owner = without_proxies.at(0);
  policies_.check(without_proxies);
  return verified;
}

}  // namespace besd
