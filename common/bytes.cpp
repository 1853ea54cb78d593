#include "common/bytes.h"

#include <array>

#include <openssl/evp.h>
#include <openssl/rand.h>

#include "common/failure.h"
#include "common/handle.h"

namespace besd {

namespace {

template <size_t size>
std::string to_hex(const std::array<unsigned char, size>& bytes) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string text;
  for (const unsigned char byte : bytes) {
    text += digits[byte >> 4];
    text += digits[byte & 15];
  }
  return text;
}

const unsigned char* bytes_of(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

int padding_of(std::string_view base64) {
  if (base64.ends_with("==")) return 2;
  if (base64.ends_with('=')) return 1;
  return 0;
}

}  // namespace

std::string to_base64(std::string_view bytes) {
  const size_t groups = (bytes.size() + 2) / 3;
  std::string text(groups * 4 + 1, '\0');  // OpenSSL ends the text with a zero byte.
  const int size = EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()), bytes_of(bytes),
                                   static_cast<int>(bytes.size()));
  text.resize(size);
  return text;
}

std::optional<std::string> from_base64(std::string_view text) {
  std::string bytes(text.size(), '\0');
  const int size = EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()), bytes_of(text),
                                   static_cast<int>(text.size()));
  // OpenSSL counts each padding character as a decoded byte, and gives -1 for malformed text.
  const int padding = padding_of(text);
  if (size < padding) return std::nullopt;
  bytes.resize(size - padding);
  return bytes;
}

std::string sha256_hex(std::string_view bytes) {
  std::array<unsigned char, 32> digest{};
  if (EVP_Digest(bytes.data(), bytes.size(), digest.data(), nullptr, EVP_sha256(), nullptr) != 1)
    fail("SHA-256 failed");
  return to_hex(digest);
}

std::string sha256_hex_of_pieces(const std::function<std::string_view()>& next_piece) {
  const Handle<EVP_MD_CTX, EVP_MD_CTX_free> context(EVP_MD_CTX_new());
  if (EVP_DigestInit(context.get(), EVP_sha256()) != 1) fail("SHA-256 failed");
  for (std::string_view piece = next_piece(); !piece.empty(); piece = next_piece())
    EVP_DigestUpdate(context.get(), piece.data(), piece.size());
  std::array<unsigned char, 32> digest{};
  EVP_DigestFinal(context.get(), digest.data(), nullptr);
  return to_hex(digest);
}

std::string random_hex() {
  std::array<unsigned char, 16> bytes{};
  if (RAND_bytes(bytes.data(), bytes.size()) != 1) fail("the system gave no random bytes");
  return to_hex(bytes);
}

}  // namespace besd
