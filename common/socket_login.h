// Logging in through besd's Unix socket, where the kernel tells besd who is calling.
//
// besd answers each connection with "UID.END.KEY". The client sends "Authorization: Socket UID.END.PROOF"
// over TLS. The proof is the key's HMAC of the certificate that the client saw, so it is worth nothing to any
// other server.
#pragma once

#include "common/x509.h"

namespace besd {

// The credential for a server, from the socket's answer.
std::string socket_credential(std::string_view answer, const X509* server);
// Connects, and gives the socket's answer. Throws with the cure.
std::string ask_login_socket(const Path& socket);

}  // namespace besd
