#include <unistd.h>

#include "common/accounts.h"
#include "common/failure.h"
#include "common/process.h"
#include "service/accounts/runner/operations.h"

namespace besd {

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
    CommandResult result;
    try {
      if (command.contains("folder")) prepare_folder(RequestedJob(command).folder);
      result = run_command({command.at("arguments").get<Strings>(), environment, command.value("input", "")});
    } catch (const std::exception& error) {
      result = {.status = is_transient(error) ? -1 : command_not_started, .errors = error.what()};
    }
    results.push_back({{"status", result.status}, {"output", result.output}, {"errors", result.errors}});
    // If the scheduler is down, each of the rest would take as long to find that out.
    if (result.status != 0) break;
  }
  return {{"results", results}};
}

}  // namespace besd
