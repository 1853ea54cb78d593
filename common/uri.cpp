#include "common/uri.h"

#include <curl/curl.h>

#include "common/failure.h"
#include "common/handle.h"
#include "common/text.h"

namespace besd {

namespace {

using CurlUrl = Handle<CURLU, curl_url_cleanup>;
using CurlText = Handle<char, curl_free>;

std::optional<std::string> part_of(const CurlUrl& url, CURLUPart part) {
  char* text = nullptr;
  if (curl_url_get(url.get(), part, &text, 0) != CURLUE_OK) return std::nullopt;
  return CurlText(text).get();
}

// "user:password", as a part of the text. The login ends at the last '@', since people leave other '@' signs
// unescaped.
std::string_view login_in(std::string_view text) {
  const auto segments = split(text, "/");
  if (segments.size() < 3 || !segments[1].empty()) return text.substr(0, 0);
  const std::string_view server = segments[2].substr(0, segments[2].find_first_of("?#"));
  if (!contains(server, "@")) return text.substr(0, 0);
  return server.substr(0, server.rfind('@'));
}

std::string with_login(std::string_view text, std::string_view replacement) {
  const std::string_view login = login_in(text);
  return std::string(text).replace(login.data() - text.data(), login.size(), replacement);
}

std::string problem_text(CURLUcode code) {
  if (code == CURLUE_BAD_PORT_NUMBER)
    return "its port is not a number; in a password, write '/' as %2F, '?' as %3F and '#' as %23";
  return std::string("it is not a URI: ") + curl_url_strerror(code);
}

std::string origin_of(const CurlUrl& url, const std::string& scheme) {
  const std::string origin = scheme + "://" + part_of(url, CURLUPART_HOST).value_or("");
  const auto port = part_of(url, CURLUPART_PORT);
  return port ? origin + ":" + *port : origin;
}

}  // namespace

Uri Uri::parse(std::string_view text) {
  Uri uri{.without_password = std::string(text)};
  if (contains(text, ":")) uri.scheme = lower(text.substr(0, text.find(':')));

  const std::string_view login = login_in(text);
  const std::string escaped = with_login(text, replace_all(login, "@", "%40"));
  const CurlUrl url(curl_url());
  const CURLUcode code =
      curl_url_set(url.get(), CURLUPART_URL, escaped.c_str(), CURLU_NON_SUPPORT_SCHEME | CURLU_ALLOW_SPACE);
  if (code != CURLUE_OK) {
    uri.problem = problem_text(code);
    return uri;
  }

  // libcurl mends "http:/host", in which we would not find the login.
  const std::string_view after_scheme = text.substr(uri.scheme.size());
  const bool names_server = after_scheme.starts_with("://") && !after_scheme.starts_with(":///");
  if (uri.scheme != "file" && !names_server) {
    uri.problem = "it must have two slashes before its host";
    return uri;
  }

  uri.host = lower(part_of(url, CURLUPART_HOST).value_or(""));
  if (uri.host.starts_with('[')) uri.host = uri.host.substr(1, uri.host.size() - 2);
  uri.origin = origin_of(url, uri.scheme);
  uri.path = percent_decoded(part_of(url, CURLUPART_PATH).value_or(""));
  uri.user = percent_decoded(part_of(url, CURLUPART_USER).value_or(""));
  if (const auto password = part_of(url, CURLUPART_PASSWORD)) {
    uri.password = percent_decoded(*password);
    // Cut from the text, since libcurl would respell the rest, and a submit key covers the spelling.
    const std::string user(login.substr(0, login.find(':')));
    uri.without_password = with_login(text, user);
    uri.masked = with_login(text, user + ":" + password_mask);
  }
  return uri;
}

std::string file_uri(std::string_view path) {
  std::string escaped = replace_all(path, "%", "%25");
  escaped = replace_all(escaped, "#", "%23");
  return "file://" + replace_all(escaped, "?", "%3F");
}

std::string percent_encoded(std::string_view path) {
  std::string encoded;
  for (const char c : path) {
    const bool is_plain = (c >= '0' && c <= '9') || (c >= 'A' && c <= 'Z') || (c >= 'a' && c <= 'z') ||
                          contains("-._~/", std::string_view(&c, 1));
    encoded += is_plain ? std::string(1, c) : fmt::format("%{:02X}", static_cast<unsigned char>(c));
  }
  return encoded;
}

std::string percent_decoded(std::string_view text) {
  std::string decoded;
  for (size_t i = 0; i < text.size(); ++i) {
    const std::string_view digits = text.substr(i + 1, 2);
    unsigned char byte = 0;
    const bool is_escape =
        text[i] == '%' && std::from_chars(digits.begin(), digits.end(), byte, 16).ptr - digits.begin() == 2;
    decoded += is_escape ? static_cast<char>(byte) : text[i];
    if (is_escape) i += 2;
  }
  return decoded;
}

}  // namespace besd
