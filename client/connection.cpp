#include "client/connection.h"

#include <iostream>
#include <mutex>

#include <fcntl.h>
#include <unistd.h>

#include "common/failure.h"
#include "common/process.h"
#include "service/formats/xml/document.h"

namespace besd {

namespace {

constexpr const char* shared_settings_file = "/etc/bes/client.toml";
constexpr const char* top_profile = "default";

Path find_settings_file(const GlobalOptions& options) {
  Path own = own_settings_file(options);
  if (!options.config.empty() || !environment_value("BES_CONFIG").empty()) return own;
  const Path service = default_state_folder() / "client.toml";
  for (const Path& candidate : {own, service, Path(shared_settings_file)}) {
    // After su, $HOME may be a folder that cannot be entered.
    std::error_code unreachable;
    if (std::filesystem::exists(candidate, unreachable)) return candidate;
  }
  if (!options.endpoint.empty()) return {};
  fail("found no settings in {}, {} or {}; start besd, run bes login HOST, give --config, or set $BES_URL",
       own.string(), service.string(), shared_settings_file);
}

// A command may connect more than once, and asks only the first time.
std::string typed_password(const ClientSettings& settings) {
  const bool has_terminal = isatty(STDIN_FILENO) != 0 || Descriptor(open("/dev/tty", O_RDWR | O_CLOEXEC));
  if (!has_terminal)
    fail(
        "the settings have no password for {} at {}, and there is no terminal to ask on; "
        "scripts can use a token in $BES_TOKEN",
        printable(settings.user), settings.origin());
  const std::string prompt =
      printable(fmt::format("Password for {} at {}: ", settings.user, settings.origin()));
  static std::map<std::string, std::string> by_prompt;
  if (by_prompt.contains(prompt)) return by_prompt[prompt];
  const char* const password = getpass(prompt.c_str());
  return by_prompt[prompt] = password != nullptr ? password : "";
}

// A command may read its settings more than once.
void say_that_token_is_ignored() {
  static std::once_flag said;
  std::call_once(said, [] {
    std::cerr << "bes: $BES_TOKEN is ignored, since the settings have a login of their own\n";
  });
}

// A CI system keeps a secret as a file, or as the variable's own text.
void take_authority_from_variable(ClientSettings& settings) {
  const std::string authority = environment_value("BES_CA");
  if (authority.empty()) return;
  const bool is_pem = contains(authority, "-----BEGIN");
  std::error_code is_no_name;
  if (!is_pem && !std::filesystem::exists(authority, is_no_name))
    fail(
        "$BES_CA is neither a certificate in PEM, nor the name of a file or folder; set it to the path of "
        "the service's ca.crt, or to that file's text");
  settings.ca = is_pem ? "" : authority;
  settings.ca_pem = is_pem ? authority : "";
}

struct Profile {
  std::string name;  // Empty for the keys at the top of the file.
  ClientSettings settings;
};

// Every profile is read, so that a misspelt key in any is noticed.
Profile read_profile(const Path& path, std::string name) {
  const SettingsTable file = SettingsTable::load(path);
  std::string usual;
  file.get("profile", usual);
  if (name.empty()) name = usual;
  const SettingsTable tables = file.table("profiles");
  const Strings names = tables.keys();
  std::map<std::string, ClientSettings> profiles;
  for (const auto& one : names) profiles[one] = ClientSettings::read(tables.table(one));
  if (names.empty() || file.has("endpoint")) profiles[""] = ClientSettings::read(file);
  if (name == top_profile && !profiles.contains(name)) name.clear();
  if (profiles.contains(name)) {
    file.refuse_unknown_keys();
    return {name, profiles[name]};
  }
  const std::string known = names.empty() ? "none" : join(names, ", ");
  if (name.empty()) fail("choose a profile with --profile: {}, or all", known);
  if (name == "all" || contains(name, ","))
    fail(
        "this command is for one cluster, and {} stands for several; choose one with --profile, write an id "
        "as in 17@{}, or submit with --anywhere",
        in_quotes(name), names.empty() ? top_profile : names.front());
  fail("there is no profile {}; the settings have: {}", in_quotes(name), known);
}

// MUNGE or the login socket at the top of a file is what a site gives to all its users. A user who sets a
// token there means the token, which may be read-only, or another owner's token.
bool has_own_login(const Profile& profile) {
  const ClientSettings& settings = profile.settings;
  const bool has_socket = !settings.munge_socket.empty() || !settings.login_socket.empty();
  const bool has_chosen_socket = has_socket && !profile.name.empty();
  const bool has_password = !settings.user.empty() && !settings.password.empty();
  return has_chosen_socket || has_password || !settings.token.empty() || !settings.cert.empty();
}

}  // namespace

Path own_settings_file(const GlobalOptions& options) {
  if (!options.config.empty()) return options.config;
  if (const auto named = unless_empty(environment_value("BES_CONFIG"))) return *named;
  std::string config_home = environment_value("XDG_CONFIG_HOME");
  if (config_home.empty()) config_home = environment_value("HOME") + "/.config";
  return Path(config_home) / "bes/client.toml";
}

std::string chosen_profile(const GlobalOptions& options) {
  return options.profile.empty() ? environment_value("BES_PROFILE") : options.profile;
}

Strings profile_names(const GlobalOptions& options) {
  // With an endpoint, no settings are no error.
  const Path path = find_settings_file({.config = options.config, .endpoint = "any"});
  if (path.empty()) return {};
  const SettingsTable file = SettingsTable::load(path);
  const SettingsTable tables = file.table("profiles");
  Strings names = tables.keys();
  const auto is_top_too = [&](const std::string& name) {
    return name == top_profile || tables.table(name).required("endpoint") == file.required("endpoint");
  };
  if (file.has("endpoint") && std::ranges::none_of(names, is_top_too))
    names.insert(names.begin(), top_profile);
  return names;
}

std::string usual_profile(const GlobalOptions& options) {
  std::string name = chosen_profile(options);
  // The service is then not a profile's.
  if (options.profile.empty() && options.config.empty() && !environment_value("BES_URL").empty()) return "";
  if (!name.empty()) return name;
  const SettingsTable file = SettingsTable::load(find_settings_file(options));
  file.get("profile", name);
  return name.empty() && file.has("endpoint") ? top_profile : name;
}

void check_settings_file(const GlobalOptions& options, const std::string& any_profile) {
  read_profile(find_settings_file(options), any_profile);
}

SiteNames site_names_in(const ClientSettings& settings) {
  return {settings.partition, settings.project, settings.qos};
}

ClientSettings read_client_settings(const Path& path, const std::string& profile) {
  return read_profile(path, profile).settings;
}

ClientSettings find_client_settings(const GlobalOptions& given) {
  GlobalOptions options = given;
  const bool has_chosen = !given.endpoint.empty() || !given.profile.empty() || !given.config.empty();
  const bool is_by_variables = !has_chosen && !environment_value("BES_URL").empty();
  if (is_by_variables) options.endpoint = trim(environment_value("BES_URL"));
  const std::string token = environment_value("BES_TOKEN");
  const bool needs_no_file = is_by_variables && !token.empty() && !environment_value("BES_CA").empty();

  Profile profile;
  if (const Path path = needs_no_file ? Path() : find_settings_file(options); !path.empty()) {
    profile = read_profile(path, chosen_profile(options));
  } else if (!options.profile.empty()) {
    fail("there are no settings, and so no profile {}; make one with bes --profile NAME login HOST",
         in_quotes(options.profile));
  }
  const bool has_authority = !profile.settings.ca.empty() || !profile.settings.ca_pem.empty();
  ClientSettings settings = profile.settings;
  if (is_by_variables || !has_authority) take_authority_from_variable(settings);
  // Under another authority, only the profile's own address is sure to be its service.
  if (settings.ca != profile.settings.ca || settings.ca_pem != profile.settings.ca_pem) {
    profile.settings.ca.clear();
    profile.settings.ca_pem.clear();
  }
  if (!options.endpoint.empty()) settings.endpoint = options.endpoint;
  if (!settings.endpoint.starts_with("https://"))
    fail("{} must start with https://", is_by_variables ? "$BES_URL" : "the endpoint");
  if (settings.endpoint == settings.origin()) settings.endpoint += "/bes";
  // As for curl, the variable may be the service's whole address, with any prefix.
  if (is_by_variables) settings.endpoint = settings.base_url() + "/bes";

  // The profile's secrets are for the profile's own service, and --endpoint may name another service.
  const bool is_profiles_service =
      !profile.settings.endpoint.empty() && profile.settings.is_same_service(settings.endpoint);
  if (!is_profiles_service) {
    settings.password.clear();
    settings.partition = settings.project = settings.qos = "";
    if (!settings.token.empty()) settings.token_source = "the settings";
  }
  const bool uses_own_login = !is_by_variables && is_profiles_service && has_own_login(profile);
  if (!token.empty() && uses_own_login && token != settings.token) say_that_token_is_ignored();
  if (!token.empty() && !uses_own_login) {
    settings.token = token;
    // No service can prove that it made an issuer's access token, so that goes only to the address beside it.
    const bool is_access_token = split(token, ".").size() == 3;
    settings.token_source = is_by_variables && is_access_token ? "" : "$BES_TOKEN";
  }
  if (const auto proxy = unless_empty(environment_value("X509_USER_PROXY"))) {
    // A proxy's file holds the proxy's key too.
    settings.cert = *proxy;
    settings.key = *proxy;
  }
  if (settings.ca.empty()) settings.ca = environment_value("X509_CERT_DIR");
  if (is_by_variables && settings.proof() == ClientSettings::Proof::none)
    fail("$BES_URL is set, but $BES_TOKEN is empty; set it to what bes token create printed");
  if (settings.proof() == ClientSettings::Proof::password && settings.password.empty())
    settings.password = typed_password(settings);
  return settings;
}

GlobalOptions for_making_tokens(GlobalOptions options) {
  const bool has_chosen =
      !options.config.empty() || !chosen_profile(options).empty() || !environment_value("BES_CONFIG").empty();
  if (has_chosen || !std::filesystem::exists(shared_settings_file)) return options;
  const ClientSettings own = read_client_settings(find_settings_file(options), "");
  if (!own.token.empty() && own.endpoint == read_client_settings(shared_settings_file, "").endpoint)
    options.config = shared_settings_file;
  return options;
}

std::string security_header(const ClientSettings& settings) {
  if (settings.proof() != ClientSettings::Proof::password) return "";
  return fmt::format(R"(<wsse:Security xmlns:wsse="{}"><wsse:UsernameToken>)"
                     "<wsse:Username>{}</wsse:Username><wsse:Password>{}</wsse:Password>"
                     "</wsse:UsernameToken></wsse:Security>",
                     ns::security, xml_escaped(settings.user), xml_escaped(settings.password));
}

HttpAnswer post_soap(HttpsClient& client, const std::string& endpoint, std::string_view action,
                     std::string_view message, Resend resend) {
  return client.send("POST", endpoint,
                     {"Content-Type: text/xml; charset=utf-8", fmt::format("SOAPAction: \"{}\"", action)},
                     message, resend);
}

}  // namespace besd
