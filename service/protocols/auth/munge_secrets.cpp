#include "service/protocols/auth/munge_secrets.h"

#include <random>

#include <fmt/format.h>

#include "common/hmac.h"
#include "common/text.h"

namespace besd {

namespace {

// Random, so that agents which came together after a restart do not renew together.
std::chrono::seconds secret_lifetime() {
  thread_local std::minstd_rand random(std::random_device{}());
  return std::chrono::seconds(std::uniform_int_distribution(5 * 60, 10 * 60)(random));
}

std::int64_t steady_seconds(SteadyTime time) { return time.time_since_epoch() / 1s; }

}  // namespace

std::string MungeSecrets::issue(uid_t uid, SteadyTime now) const {
  const std::string claim = fmt::format("{}.{}", uid, steady_seconds(now + secret_lifetime()));
  return claim + "." + hmac_hex(key_, claim);
}

std::optional<uid_t> MungeSecrets::uid_in(std::string_view secret, SteadyTime now) const {
  const auto parts = split(secret, ".");
  if (parts.size() != 3) return std::nullopt;
  const std::string_view claim = secret.substr(0, secret.rfind('.'));
  if (!is_hmac_of(parts[2], key_, claim)) return std::nullopt;
  const std::int64_t end = parse_number<std::int64_t>(parts[1]).value_or(0);
  if (steady_seconds(now) >= end) return std::nullopt;
  return parse_number<uid_t>(parts[0]);
}

}  // namespace besd
