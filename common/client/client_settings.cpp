#include "common/client/client_settings.h"

#include <unistd.h>

#include "common/accounts.h"
#include "common/failure.h"
#include "common/process.h"
#include "common/token_proof.h"
#include "common/uri.h"

namespace besd {

ClientSettings ClientSettings::read(const SettingsTable& file) {
  ClientSettings settings{.endpoint = file.required("endpoint")};
  if (!settings.endpoint.starts_with("https://")) file.refuse("endpoint", "must start with https://");
  file.get("ca", settings.ca);
  file.get("ca_pem", settings.ca_pem);
  if (file.has("ca") && file.has("ca_pem")) file.refuse("ca_pem", "and ca cannot both be given");
  file.get("token", settings.token);
  file.get("munge_socket", settings.munge_socket);
  file.get("login_socket", settings.login_socket);
  file.get("cert", settings.cert);
  settings.key = settings.cert;
  file.get("key", settings.key);
  file.get("user", settings.user);
  file.get("password", settings.password);
  if (file.has("account"))
    file.refuse("account", "is not a setting; for what Slurm calls an account, write project");
  file.get("partition", settings.partition);
  file.get("project", settings.project);
  file.get("qos", settings.qos);
  return settings;
}

ClientSettings::Proof ClientSettings::proof() const {
  if (!token.empty()) return Proof::token;
  if (!munge_socket.empty()) return Proof::munge;
  if (!login_socket.empty()) return Proof::socket;
  if (!cert.empty()) return Proof::certificate;
  return user.empty() ? Proof::none : Proof::password;
}

std::string ClientSettings::origin() const {
  const Uri uri = Uri::parse(endpoint);
  if (!uri.problem.empty()) fail("the endpoint must be like https://HOST:PORT/bes, and {}", uri.problem);
  return uri.origin;
}

std::string ClientSettings::base_url() const {
  std::string path = Uri::parse(endpoint).path;
  if (path.ends_with('/')) path.pop_back();
  for (const std::string_view own_path : {"/bes", "/bes/legacy"}) {
    if (!path.ends_with(own_path)) continue;
    path.resize(path.size() - own_path.size());
    break;
  }
  // Any other path is kept whole, since the host's root may be another site, which must not get the login.
  return origin() + percent_encoded(path);
}

bool ClientSettings::is_same_service(const std::string& other_endpoint) const {
  const std::string other_url = ClientSettings{.endpoint = other_endpoint}.base_url();
  if (comparable_url(base_url()) == comparable_url(other_url)) return true;
  // A besd's own authority certifies no server but that besd.
  const std::string pem = std::filesystem::is_regular_file(ca) ? read_file(ca) : ca_pem;
  if (!contains(pem, "-----BEGIN CERTIFICATE-----")) return false;
  const std::vector<Certificate> trusted = parse_certificates(pem, "the authority in the settings");
  return trusted.size() == 1 && is_from_besd(trusted.front().get());
}

Path default_state_folder() {
  if (const auto state = unless_empty(environment_value("XDG_STATE_HOME"))) return Path(*state) / "besd";
  return Path(unless_empty(environment_value("HOME")).value_or(account_of(geteuid()).home)) /
         ".local/state/besd";
}

}  // namespace besd
