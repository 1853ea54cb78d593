// Running a scheduler's commands as the account.
#include <fcntl.h>
#include <unistd.h>

#include "common/accounts.h"
#include "common/failure.h"
#include "common/process.h"
#include "service/accounts/runner/operations.h"

namespace besd {

namespace {

void prepare_for_submit(const Json& requested) {
  const RequestedJob job(requested);
  prepare_folder(job.folder);
  // NFS would remember a look at a stream that is not there yet, and hide the stream for up to a minute.
  if (job.spec.output.empty()) open_file(job.folder.output(), O_WRONLY | O_CREAT | O_NONBLOCK, 0666);
  if (job.spec.error.empty()) open_file(job.folder.error(), O_WRONLY | O_CREAT | O_NONBLOCK, 0666);
  for (const auto& [name, text] : requested.value("files", std::map<std::string, std::string>()))
    write_file_atomically(job.folder.root() / name, text);
}

CommandResult run_requested(const Json& requested, const Strings& environment) {
  try {
    if (requested.contains("folder")) prepare_for_submit(requested);
    Command command{requested.at("arguments").get<Strings>(), environment, requested.value("input", "")};
    command.deadline = Duration(requested.value("milliseconds", command.deadline.count()));
    command.signs_of_waiting = requested.value("signs_of_waiting", Strings());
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
  const SteadyTime began = steady_now();
  for (const Json& command : request.at("commands")) {
    // The next besd will submit the remaining jobs itself.
    if (caller_has_gone()) break;
    const CommandResult result = run_requested(command, environment);
    results.push_back({{"status", result.status}, {"output", result.output}, {"errors", result.errors}});
    // If the scheduler is down, each remaining command would take as long to fail.
    if (result.status != 0) break;
    const auto turn = request.find("turn_milliseconds");
    if (turn != request.end() && steady_now() - began > Duration(turn->get<std::int64_t>())) break;
  }
  return {{"results", results}};
}

}  // namespace besd
