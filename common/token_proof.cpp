#include "common/token_proof.h"

#include "common/hmac.h"
#include "common/text.h"

namespace besd {

std::string token_proof_for_certificate(const std::string& token_hash, const X509* server) {
  return hmac_hex(token_hash, "certificate " + fingerprint_of(server));
}

std::string token_proof_for_url(const std::string& token_hash, std::string_view base_url) {
  return hmac_hex(token_hash, "origin " + comparable_url(base_url));
}

std::string comparable_url(std::string_view base_url) {
  constexpr std::string_view usual_port = ":443";
  std::string_view origin = base_url.substr(0, base_url.find('/', std::string_view("https://").size()));
  const std::string_view prefix = base_url.substr(origin.size());
  if (origin.ends_with(usual_port)) origin.remove_suffix(usual_port.size());
  return lower(origin).append(prefix);
}

}  // namespace besd
