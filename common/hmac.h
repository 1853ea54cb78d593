// HMAC-SHA-256, by which whoever knows a key vouches for a message. Any thread may call these functions.
#pragma once

#include <string>
#include <string_view>

namespace besd {

std::string hmac_hex(std::string_view key, std::string_view message);
// The time that the check takes does not tell how much of `claimed` is right.
bool is_hmac_of(std::string_view claimed, std::string_view key, std::string_view message);

}  // namespace besd
