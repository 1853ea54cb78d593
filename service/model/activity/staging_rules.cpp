#include "service/model/activity/staging_rules.h"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <fnmatch.h>

#include "common/json.h"

namespace besd {

BESD_JSON_MEMBERS(StagingRules, schemes, hosts, allow_loopback, allow_link_local, accept_unknown_ssh_hosts,
                  known_hosts, ca_file, proxy, no_proxy, max_bytes, max_seconds, retries)

namespace {

bool matches_any(const Strings& patterns, const std::string& host) {
  return std::ranges::any_of(patterns, [&](const std::string& pattern) {
    return fnmatch(pattern.c_str(), host.c_str(), FNM_CASEFOLD) == 0;
  });
}

}  // namespace

const Strings& supported_schemes() {
  static const Strings schemes{"file", "http", "https", "ftp", "ftps", "sftp", "scp"};
  return schemes;
}

Uri parse_staging_uri(std::string_view text) {
  if (!text.starts_with(working_directory_uri)) return Uri::parse(text);
  Uri uri = Uri::parse("file:///" + std::string(text.substr(working_directory_uri.size())));
  uri.without_password = text;
  return uri;
}

bool StagingRules::uses_proxy(const Uri& uri) const {
  return !proxy.empty() && uri.scheme.starts_with("http") && !matches_any(no_proxy, uri.host);
}

std::optional<std::string> StagingRules::judge_uri(const Uri& uri) const {
  if (!contains(schemes, uri.scheme))
    return fmt::format("this site does not allow the URI scheme {} (staging.schemes)", in_quotes(uri.scheme));
  if (!uri.problem.empty()) return uri.problem;
  if (uri.scheme == "file") return std::nullopt;
  if (!hosts.empty() && !matches_any(hosts, uri.host)) {
    return fmt::format("this site does not allow the host {} (staging.hosts)", in_quotes(uri.host));
  }
  return judge_address(uri.host);
}

std::optional<std::string> StagingRules::judge_address(const std::string& address) const {
  const std::string as_version_6 = contains(address, ":") ? address : "::ffff:" + address;
  in6_addr parsed{};
  if (inet_pton(AF_INET6, as_version_6.c_str(), &parsed) != 1) return std::nullopt;
  const auto& byte = parsed.s6_addr;
  const bool nat64 = byte[0] == 0 && byte[1] == 0x64 && byte[2] == 0xff && byte[3] == 0x9b;
  const bool holds_version_4 = IN6_IS_ADDR_V4MAPPED(&parsed) || IN6_IS_ADDR_V4COMPAT(&parsed) || nat64;
  // A connection to the unspecified address reaches this machine.
  bool loopback = IN6_IS_ADDR_LOOPBACK(&parsed) || IN6_IS_ADDR_UNSPECIFIED(&parsed);
  bool link_local = IN6_IS_ADDR_LINKLOCAL(&parsed);
  if (holds_version_4) {
    loopback = byte[12] == 127 || byte[12] == 0;
    link_local = byte[12] == 169 && byte[13] == 254;
  }
  if (loopback && !allow_loopback)
    return fmt::format("{} is a loopback address (staging.allow_loopback)", address);
  if (link_local && !allow_link_local)
    return fmt::format("{} is a link-local address (staging.allow_link_local)", address);
  return std::nullopt;
}

std::string encode(const StagingRules& rules) { return pack(rules); }

StagingRules decode_staging_rules(std::string_view bytes) { return unpack(bytes).get<StagingRules>(); }

}  // namespace besd
