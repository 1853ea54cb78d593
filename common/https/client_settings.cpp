#include "common/https/client_settings.h"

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
  file.get("cert", settings.cert);
  settings.key = settings.cert;
  file.get("key", settings.key);
  file.get("user", settings.user);
  file.get("password", settings.password);
  return settings;
}

ClientSettings::Proof ClientSettings::proof() const {
  if (!token.empty()) return Proof::token;
  if (!munge_socket.empty()) return Proof::munge;
  if (!cert.empty()) return Proof::certificate;
  return user.empty() ? Proof::none : Proof::password;
}

std::string ClientSettings::origin() const { return "https://" + ServerAddress::of(endpoint).authority; }

bool ClientSettings::is_same_service(const std::string& other_endpoint) const {
  const std::string other_origin = ClientSettings{.endpoint = other_endpoint}.origin();
  if (comparable_origin(origin()) == comparable_origin(other_origin)) return true;
  // A besd's own authority certifies no server but that besd.
  const std::string pem = std::filesystem::is_regular_file(ca) ? read_file(ca) : ca_pem;
  if (!contains(pem, "-----BEGIN CERTIFICATE-----")) return false;
  const std::vector<Certificate> trusted = parse_certificates(pem, "the authority in the settings");
  return trusted.size() == 1 && is_from_besd(trusted.front().get());
}

ServerAddress ServerAddress::of(std::string_view url) {
  constexpr std::string_view scheme = "https://";
  if (!url.starts_with(scheme)) fail("the endpoint must start with https://");
  std::string_view rest = url.substr(scheme.size());
  rest = rest.substr(0, rest.find('#'));
  std::string_view server = rest.substr(0, rest.find_first_of("/?"));
  ServerAddress address{.target = std::string(rest.substr(server.size()))};
  if (!address.target.starts_with('/')) address.target.insert(0, "/");
  if (const size_t at = server.rfind('@'); at != std::string_view::npos) {
    address.login = percent_decoded(server.substr(0, at));
    server.remove_prefix(at + 1);
  }
  address.authority = server;

  const size_t colon = server.rfind(':');
  if (colon != std::string_view::npos && !server.ends_with(']')) {
    address.port = server.substr(colon + 1);
    server = server.substr(0, colon);
  }
  const bool is_ipv6 = server.starts_with('[') && server.ends_with(']');
  address.host = is_ipv6 ? replace_all(server.substr(1, server.size() - 2), "%25", "%") : std::string(server);
  const std::string written = address.authority + address.target;
  const bool is_one_word = printable(written) == written && !contains(written, " ");
  if (address.host.empty() || !parse_number<std::uint16_t>(address.port) || !is_one_word)
    fail("{} is not an address like https://HOST:PORT/bes", in_quotes("https://" + written));
  return address;
}

Path default_state_folder() {
  if (const auto state = unless_empty(environment_value("XDG_STATE_HOME"))) return Path(*state) / "besd";
  return Path(unless_empty(environment_value("HOME")).value_or(account_of(geteuid()).home)) /
         ".local/state/besd";
}

}  // namespace besd
