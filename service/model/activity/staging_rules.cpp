#include "service/model/activity/staging_rules.h"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <fnmatch.h>

#include "common/json.h"

namespace besd {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(StagingRules, schemes, hosts, allow_loopback,
                                                allow_link_local, accept_unknown_ssh_hosts, known_hosts,
                                                ca_file, max_bytes, max_seconds, retries)

const Strings& supported_schemes() {
  static const Strings schemes{"file", "http", "https", "ftp", "ftps", "sftp", "scp"};
  return schemes;
}

Uri Uri::parse(std::string_view text) {
  Uri uri{.without_password = std::string(text)};
  const size_t colon = text.find_first_of(":/?#");
  if (colon == std::string_view::npos || text[colon] != ':') return uri;
  uri.scheme = lower(text.substr(0, colon));
  if (!text.substr(colon).starts_with("://")) return uri;
  const size_t start = colon + 3;
  std::string_view authority = text.substr(start, text.find_first_of("/?#", start) - start);
  if (const size_t at = authority.rfind('@'); at != std::string_view::npos) {
    if (const size_t split = authority.find(':'); split < at) {
      uri.credential = {percent_decoded(authority.substr(0, split)),
                        percent_decoded(authority.substr(split + 1, at - split - 1))};
      uri.without_password.erase(start + split, at - split);
    }
    authority.remove_prefix(at + 1);
  }
  const size_t port = authority.find(':', authority.starts_with('[') ? authority.find(']') : 0);
  uri.bad_port = port != std::string_view::npos &&
                 authority.find_first_not_of("0123456789", port + 1) != std::string_view::npos;
  uri.host = lower(authority.starts_with('[') ? authority.substr(1, authority.find(']') - 1)
                                              : authority.substr(0, authority.find(':')));
  return uri;
}

std::optional<std::string> StagingRules::judge_uri(const Uri& uri) const {
  if (!contains(schemes, uri.scheme))
    return fmt::format("this site does not allow the URI scheme {} (staging.schemes)", in_quotes(uri.scheme));
  if (uri.scheme == "file") return std::nullopt;
  const auto matches = [&](const std::string& pattern) {
    return fnmatch(pattern.c_str(), uri.host.c_str(), FNM_CASEFOLD) == 0;
  };
  // With these, another parser could find another host in the same text.
  const bool plain = !uri.host.empty() && uri.host.find_first_of("\\% \t\r\n") == std::string::npos;
  if (!plain || (!hosts.empty() && std::ranges::none_of(hosts, matches))) {
    return fmt::format("this site does not allow the host {} (staging.hosts)", in_quotes(uri.host));
  }
  return judge_address(uri.host);
}

std::optional<std::string> StagingRules::judge_address(const std::string& address) const {
  in6_addr parsed{};
  if (inet_pton(AF_INET6, (contains(address, ":") ? address : "::ffff:" + address).c_str(), &parsed) != 1)
    return std::nullopt;
  const auto& byte = parsed.s6_addr;
  const bool nat64 = byte[0] == 0 && byte[1] == 0x64 && byte[2] == 0xff && byte[3] == 0x9b;
  const bool version_4 = IN6_IS_ADDR_V4MAPPED(&parsed) || IN6_IS_ADDR_V4COMPAT(&parsed) || nat64;
  // A connection to the unspecified address reaches this machine.
  const bool loopback = version_4 ? byte[12] == 127 || byte[12] == 0
                                  : IN6_IS_ADDR_LOOPBACK(&parsed) || IN6_IS_ADDR_UNSPECIFIED(&parsed);
  const bool link_local = version_4 ? byte[12] == 169 && byte[13] == 254 : IN6_IS_ADDR_LINKLOCAL(&parsed);
  if (loopback && !allow_loopback)
    return fmt::format("{} is a loopback address (staging.allow_loopback)", address);
  if (link_local && !allow_link_local)
    return fmt::format("{} is a link-local address (staging.allow_link_local)", address);
  return std::nullopt;
}

std::string encode(const StagingRules& rules) { return pack(rules); }

StagingRules decode_staging_rules(std::string_view bytes) {
  return Json::from_cbor(bytes).get<StagingRules>();
}

}  // namespace besd
