// bes login: has bes on a login node make a token, through ssh, and keeps the token in a profile here.
#include <cstdio>
#include <iostream>

#include <sys/wait.h>

#include "client/commands.h"
#include "client/output.h"
#include "client/profile_file.h"
#include "common/accounts.h"
#include "common/failure.h"
#include "common/process.h"

namespace besd {

namespace {

std::string for_shell(std::string_view word) { return "'" + replace_all(word, "'", R"('\'')") + "'"; }

std::string token_command(const LoginOptions& options) {
  const TokenRequest& token = options.token;
  const std::string name = token.name.empty() ? "login from " + short_host_name() : token.name;
  std::string command = options.remote_command + " token create --with-settings --name=" + for_shell(name);
  if (token.days) command += fmt::format(" --days {}", *token.days);
  return token.is_read_only ? command + " --read-only" : command;
}

// ssh keeps the terminal, to ask for a passphrase or a second factor.
Json token_from_ssh(const LoginOptions& options) {
  const std::string command =
      fmt::format("exec ssh {} {}", for_shell(options.host), for_shell(token_command(options)));
  FILE* pipe = popen(command.c_str(), "re");
  if (pipe == nullptr) checked(-1, "cannot start ssh");
  const std::string output = read_all(fileno(pipe));
  const int status = pclose(pipe);
  // A login's start-up files may print too.
  for (const auto line : lines(output)) {
    Json answer = parse_shallow(line.substr(std::min(line.find('{'), line.size())));
    if (answer.is_object() && answer.contains("token") && answer.contains("endpoint")) return answer;
  }
  constexpr int not_found = 127;
  const bool lacks_program = WIFEXITED(status) && WEXITSTATUS(status) == not_found;
  fail("got no token from {}{}", options.host,
       lacks_program ? "; if bes is not on the PATH there, give --remote-bes"
                     : "; \"bes token create\" must work there");
}

// A profile's token goes to the profile's endpoint unasked, so --endpoint must be the service that made the
// token.
void check_other_endpoint(ClientSettings settings, const std::string& host) {
  settings.token_source = "the answer from " + host;
  try {
    RemoteService(settings).who_am_i();
  } catch (const std::runtime_error& error) {
    fail(
        "{}\nno profile was written; check --endpoint, and run \"bes token list\" on {} to find the unused "
        "token",
        error.what(), host);
  }
}

}  // namespace

int log_in(const GlobalOptions& global, const LoginOptions& options) {
  if (options.host.empty() || options.host.starts_with('-'))
    fail("{} is not a host", in_quotes(options.host));
  if (!global.endpoint.empty() && !global.endpoint.starts_with("https://"))
    fail("the endpoint must start with https://");
  const std::string profile =
      unless_empty(chosen_profile(global)).value_or(std::string(split(options.host, "@").back()));
  // Before a token is made that could not be kept.
  const ProfileFile file(own_settings_file(global), profile);

  const Json answer = token_from_ssh(options);
  const ClientSettings remote{.endpoint = answer.value("endpoint", ""),
                              .ca_pem = answer.value("caPem", ""),
                              .token = answer.value("token", "")};
  ClientSettings settings = remote;
  if (!global.endpoint.empty()) settings.endpoint = global.endpoint;
  if (settings.endpoint == settings.origin()) settings.endpoint += "/bes";
  if (!remote.is_same_service(settings.endpoint)) check_other_endpoint(settings, options.host);
  const bool is_default = file.save(settings);
  const std::string expires = answer.value("expires", "");
  say(fmt::format("wrote the profile {} in {}; its token is good until {}", profile, file.path().string(),
                  expires));
  if (!is_default && environment_value("BES_PROFILE") != profile)
    say(fmt::format("to use it, give --profile {0} or set BES_PROFILE={0}", profile));

  try {
    const Identity me = RemoteService(settings).who_am_i();
    if (global.json) {
      std::cout << json_text({{"profile", profile},
                              {"endpoint", settings.endpoint},
                              {"owner", me.owner},
                              {"expires", expires}})
                << '\n';
    } else {
      std::cout << printable(fmt::format("Logged in to {} as {}", settings.base_url(), me.owner)) << '\n';
    }
    return 0;
  } catch (const std::runtime_error& error) {
    fail(
        "{}\nif this machine reaches the service by another name or through a tunnel, correct the profile's "
        "endpoint",
        error.what());
  }
}

}  // namespace besd
