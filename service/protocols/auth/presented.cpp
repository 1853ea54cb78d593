#include "service/protocols/auth/presented.h"

#include "common/bytes.h"
#include "common/text.h"

namespace besd {

namespace {

Login basic_login(std::string_view encoded) {
  const std::string pair = from_base64(encoded).value_or("");
  const size_t colon = pair.find(':');
  if (colon == std::string::npos) return {pair};
  return {pair.substr(0, colon), pair.substr(colon + 1)};
}

}  // namespace

Presented read_authorization(std::string_view header) {
  const auto parts = words(header);
  if (parts.empty()) return {};
  const std::string scheme = lower(parts[0]);
  const std::string value(parts.size() == 2 ? parts[1] : "");
  if (scheme == "bearer") return BearerToken{value};
  if (scheme == "munge") return MungeCredential{value};
  if (scheme == "munge-secret") return MungeCredential{.text = value, .is_secret = true};
  if (scheme == "socket") return SocketCredential{value};
  if (scheme == "basic") return basic_login(value);
  return Login{};
}

std::string page_cookie_name(std::string_view host) {
  return "__Host-besd-" + sha256_hex(lower(host)).substr(0, 8);
}

std::string page_cookie_in(std::string_view header, std::string_view host) {
  if (header.empty()) return "";
  const std::string start = page_cookie_name(host) + "=";
  for (const auto cookie : words(header, "; ")) {
    if (cookie.starts_with(start)) return std::string(cookie.substr(start.size()));
  }
  return "";
}

}  // namespace besd
