// Running a scheduler's commands as the account.
#include <poll.h>
#include <unistd.h>

#include "common/accounts.h"
#include "common/failure.h"
#include "common/process.h"
#include "service/accounts/runner/operations.h"

namespace besd {

namespace {

bool caller_has_gone() {
  pollfd caller{STDIN_FILENO, POLLRDHUP, 0};
  return poll(&caller, 1, 0) > 0;
}

CommandResult run_requested(const Json& requested, const Strings& environment) {
  try {
    if (requested.contains("folder")) prepare_folder(RequestedJob(requested).folder);
    Command command{requested.at("arguments").get<Strings>(), environment, requested.value("input", "")};
    command.deadline = Duration(requested.value("milliseconds", command.deadline.count()));
    return run_command(command);
  } catch (const std::exception& error) {
    return {.status = is_transient(error) ? -1 : command_not_started, .errors = error.what()};
  }
}

}  // namespace

std::map<std::string, std::string> clean_environment(const Json& request) {
  const Account self = account_of(geteuid());
  auto environment = request.at("environment").get<std::map<std::string, std::string>>();
  environment.insert({{"HOME", self.home}, {"USER", self.name}, {"LOGNAME", self.name}});
  return environment;
}

Json run_commands(const Json& request) {
  Json results = Json::array();
  const Strings environment = as_variables(clean_environment(request));
  for (const Json& command : request.at("commands")) {
    // The next besd will submit these itself.
    if (caller_has_gone()) break;
    const CommandResult result = run_requested(command, environment);
    results.push_back({{"status", result.status}, {"output", result.output}, {"errors", result.errors}});
    // If the scheduler is down, each of the rest would take as long to find that out.
    if (result.status != 0) break;
  }
  return {{"results", results}};
}

}  // namespace besd
