#include "common/hmac.h"

#include <array>

#include <fmt/ranges.h>
#include <openssl/crypto.h>
#include <openssl/hmac.h>

#include "common/failure.h"

namespace besd {

std::string hmac_hex(std::string_view key, std::string_view message) {
  std::array<unsigned char, 32> digest{};
  const auto* bytes = reinterpret_cast<const unsigned char*>(message.data());
  const int key_size = static_cast<int>(key.size());
  if (HMAC(EVP_sha256(), key.data(), key_size, bytes, message.size(), digest.data(), nullptr) == nullptr)
    fail("HMAC failed");
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

bool is_hmac_of(std::string_view claimed, std::string_view key, std::string_view message) {
  const std::string right = hmac_hex(key, message);
  return claimed.size() == right.size() && CRYPTO_memcmp(claimed.data(), right.data(), right.size()) == 0;
}

}  // namespace besd
