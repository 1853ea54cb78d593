// These functions set up the server's side of TLS, and give the certificates that a client presented.
#pragma once

#include <openssl/types.h>

#include "service/protocols/auth/certificates.h"

namespace besd {

// TLS 1.2 or later. A client certificate is asked for but not judged here: the authenticator judges the
// certificate for each request, and can then say why a request is refused.
std::shared_ptr<SSL_CTX> make_tls_context(const Path& certificate_chain, const Path& key);
// The leaf first.
std::vector<Certificate> peer_chain(const SSL* connection);

}  // namespace besd
