// How a service proves that it made a token, before the client sends the token. The service holds the token's
// SHA-256, and uses that hash as the key of an HMAC over the service's own name. A client takes only a proof
// for the connected server, so another server gains nothing by passing a proof on.
#pragma once

#include "common/x509.h"

namespace besd {

// After this comes the start of the token's SHA-256. The answer has a proof on each line.
constexpr std::string_view token_proof_path = "/token-proof/";
constexpr size_t token_hash_start_size = 16;

// For the server that has this certificate, by whatever name or tunnel the server is reached.
std::string token_proof_for_certificate(const std::string& token_hash, const X509* server);
// For the server at "https://host:port/prefix". That server may be a proxy, with a certificate of its own.
std::string token_proof_for_url(const std::string& token_hash, std::string_view base_url);

// The URL, spelt so that two URLs which mean the same are equal.
std::string comparable_url(std::string_view base_url);

}  // namespace besd
