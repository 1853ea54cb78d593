// MUNGE credentials as besd uses them. Each credential names the certificate of the server that it was made
// for, so a credential that was made for Slurm or for another besd is worth nothing here. munged decodes each
// credential only once. Both functions wait for munged.
#pragma once

#include "common/x509.h"

namespace besd {

// A request with a credential has this header to ask for a short-lived secret. The answer has the same header
// with the secret, which later requests send as "Authorization: MUNGE-Secret SECRET".
constexpr const char* munge_secret_header = "Besd-Munge-Secret";

// munged did not answer, so nothing is known about the credential.
struct MungeIsAway : std::runtime_error {
  using std::runtime_error::runtime_error;
};

std::string make_munge_credential(const Path& socket, const X509* server);
// Gives the uid that made the credential. Throws with the cause, in words that quote nothing of the
// credential.
uid_t redeem_munge_credential(const Path& socket, const std::string& credential, const X509* server);

}  // namespace besd
