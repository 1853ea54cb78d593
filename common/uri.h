// A URI as libcurl reads it, so that what we judge is what libcurl then connects to.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace besd {

constexpr const char* password_mask = "********";

struct Uri {
  std::string scheme;  // Lower case. Known even if the rest of the URI is malformed.
  std::string host;    // Lower case, without brackets or port.
  std::string origin;  // "https://host:port".
  std::string path;    // The path and the login have their %XX escapes undone.
  std::string user;
  std::optional<std::string> password;
  std::string without_password;  // The rest of the URI stays as written.
  std::string masked;            // The URI, with password_mask in place of any password.
  std::string problem;           // Why the URI is malformed, in words that quote no part of the URI.

  static Uri parse(std::string_view text);
};

// For an absolute path, whose characters all stand for themselves.
std::string file_uri(std::string_view path);
// All but letters, digits and "-._~/" become %XX.
std::string percent_encoded(std::string_view path);
// Undoes %XX escapes.
std::string percent_decoded(std::string_view text);

}  // namespace besd
