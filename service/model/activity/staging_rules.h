// Where a site lets files come from and go to.
#pragma once

#include "common/uri.h"
#include "service/model/activity/job_spec.h"

namespace besd {

// Our own spelling for a file in the job's working directory.
constexpr std::string_view working_directory_uri = "file://./";

// As Uri::parse, but also reads working_directory_uri.
Uri parse_staging_uri(std::string_view text);

const Strings& supported_schemes();

struct StagingRules {
  Strings schemes = supported_schemes();
  Strings hosts;  // Patterns such as "*.example.org". Empty allows any.
  bool allow_loopback = false;
  bool allow_link_local = false;
  bool accept_unknown_ssh_hosts = false;
  std::string known_hosts;
  std::string ca_file;
  std::string proxy;  // For http and https.
  Strings no_proxy;   // Patterns, for the hosts that are reached directly.
  std::int64_t max_bytes = std::int64_t{1} << 40;
  std::int64_t max_seconds = 86400;
  std::int64_t retries = 3;

  bool uses_proxy(const Uri& uri) const;
  // Each function gives the objection, or nothing.
  std::optional<std::string> judge_uri(const Uri& uri) const;
  // For the numeric address that a name resolved to. Anything else has no objection.
  std::optional<std::string> judge_address(const std::string& address) const;
};

std::string encode(const StagingRules& rules);
StagingRules decode_staging_rules(std::string_view bytes);

}  // namespace besd
