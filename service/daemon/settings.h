// besd.toml. Each default stands in the structure of the part that uses the setting.
#pragma once

#include "service/core/service/settings.h"
#include "service/execution/batch/settings.h"
#include "service/execution/local/local_executor.h"
#include "service/execution/slurm/slurm_driver.h"
#include "service/model/activity/staging_rules.h"
#include "service/protocols/auth/authenticator.h"
#include "service/protocols/http/server.h"
#include "service/protocols/routes/request_limits.h"

namespace besd {

enum class BackendKind { local, slurm };
template <>
inline constexpr auto names_of<BackendKind> = std::to_array<std::string_view>({"local", "slurm"});

// What the command line can say. Empty means not given.
struct CommandLineSettings {
  std::string config;
  std::string state;
  std::string listen;
};

struct Settings {
  Path state;
  std::string host = "127.0.0.1";
  int port = 8443;
  std::string public_url;
  bool allow_root_on_network = false;
  Path certificate;  // The site's own, if any.
  Path key;
  Path launcher;
  BackendKind backend = BackendKind::local;
  double stale_after_seconds = 60;
  std::int64_t transfers_at_once = 16;
  bool has_own_connection_share = false;  // The site has set limits.connections_per_caller.
  Strings without_effect;  // A sentence for each key that is set, and that the other settings make idle.

  HttpLimits http;
  RequestLimits requests;
  AuthSettings auth;
  ServiceSettings service;
  LocalSettings local;
  BatchSettings batch;
  SlurmSettings slurm;
  StagingRules staging;

  static Settings load(const CommandLineSettings& given);
  // False if the text is not HOST:PORT.
  bool set_address(std::string_view text);
  // Unless the site says otherwise, one caller gets at most half of the connections.
  void limit_connections_to(std::int64_t most);
  Path store_file() const { return state / "besd.db"; }
  Path server_certificate() const { return certificate.empty() ? state / "server.crt" : certificate; }
  Path server_key() const { return certificate.empty() ? state / "server.key" : key; }
};

}  // namespace besd
