// These functions encode, hash and generate bytes through OpenSSL. Any thread may call them.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace besd {

std::string to_base64(std::string_view bytes);
std::optional<std::string> from_base64(std::string_view text);
std::string sha256_hex(std::string_view bytes);
// Of the pieces that `next_piece` gives, up to the first that is empty.
std::string sha256_hex_of_pieces(const std::function<std::string_view()>& next_piece);
// 128 unguessable bits, in hexadecimal.
std::string random_hex();

}  // namespace besd
