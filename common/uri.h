// A URI as libcurl reads it, so that what we judge is what libcurl then connects to.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace besd {

constexpr const char* password_mask = "********";

struct Uri {
  std::string scheme;  // Lower case. It is known even if the rest is malformed.
  std::string host;    // Lower case, without brackets or port.
  std::string origin;  // "https://host:port".
  std::string path;    // This and the login have their %XX escapes undone.
  std::string user;
  std::optional<std::string> password;
  std::string without_password;  // Otherwise as it was written.
  std::string masked;            // If it has a password, with password_mask in its place.
  std::string problem;           // Why it is malformed, in words that quote nothing of it.

  static Uri parse(std::string_view text);
};

// For an absolute path, whose characters all stand for themselves.
std::string file_uri(std::string_view path);
// All but letters, digits and "-._~/" become %XX.
std::string percent_encoded(std::string_view path);
// Undoes %XX escapes.
std::string percent_decoded(std::string_view text);

}  // namespace besd
