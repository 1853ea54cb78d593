#include "service/protocols/http/tls.h"

#include <openssl/ssl.h>

namespace besd {

std::shared_ptr<SSL_CTX> make_tls_context(const Path& certificate_chain, const Path& key) {
  std::shared_ptr<SSL_CTX> owned(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  SSL_CTX* context = owned.get();
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  // An encrypted key is refused; without this callback, OpenSSL would ask for the key's password on the
  // terminal.
  SSL_CTX_set_default_passwd_cb(
      context, [](char* /*buffer*/, int /*size*/, int /*writing*/, void* /*data*/) { return 0; });
  check_openssl(SSL_CTX_use_certificate_chain_file(context, certificate_chain.c_str()) == 1,
                "cannot use the certificate " + certificate_chain.string());
  const bool key_fits = SSL_CTX_use_PrivateKey_file(context, key.c_str(), SSL_FILETYPE_PEM) == 1 &&
                        SSL_CTX_check_private_key(context) == 1;
  check_openssl(key_fits, "cannot use the key " + key.string());
  // The handshake takes any chain, because the authenticator judges the chain.
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
  SSL_CTX_set_cert_verify_callback(
      context, [](X509_STORE_CTX* /*chain*/, void* /*data*/) { return 1; }, nullptr);
  // Sessions are resumed from our own cache, since a ticket would keep only the leaf of a proxy's chain.
  SSL_CTX_set_options(context, SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION | SSL_OP_CIPHER_SERVER_PREFERENCE);
  // Many clients just hang up, which would cost them their session. HTTP says itself where a message ends.
  SSL_CTX_set_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF);
  SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
  SSL_CTX_set_read_ahead(context, 1);
  SSL_CTX_set_session_id_context(context, reinterpret_cast<const unsigned char*>("besd"), 4);
  SSL_CTX_sess_set_cache_size(context, 1024);
  SSL_CTX_set_num_tickets(context, 1);
  return owned;
}

std::vector<Certificate> peer_chain(const SSL* connection) {
  X509* leaf = SSL_get0_peer_certificate(connection);
  if (leaf == nullptr) return {};
  std::vector<Certificate> chain{share_certificate(leaf)};
  const STACK_OF(X509)* rest = SSL_get_peer_cert_chain(connection);
  for (int i = 0; i < sk_X509_num(rest); ++i) chain.push_back(share_certificate(sk_X509_value(rest, i)));
  return chain;
}

}  // namespace besd
