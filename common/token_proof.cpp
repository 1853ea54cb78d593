#include "common/token_proof.h"

#include "common/hmac.h"
#include "common/text.h"

namespace besd {

std::string token_proof_for_certificate(const std::string& token_hash, const X509* server) {
  return hmac_hex(token_hash, "certificate " + fingerprint_of(server));
}

std::string token_proof_for_origin(const std::string& token_hash, std::string_view origin) {
  return hmac_hex(token_hash, "origin " + comparable_origin(origin));
}

std::string comparable_origin(std::string_view origin) {
  constexpr std::string_view usual_port = ":443";
  if (origin.ends_with(usual_port)) origin.remove_suffix(usual_port.size());
  return lower(origin);
}

}  // namespace besd
