#include "service/execution/slurm/slurm_commands.h"

#include <unistd.h>

#include "common/bytes.h"
#include "common/failure.h"

namespace besd {

namespace {

Path folder_of_sbatch() {
  const std::string search_path = environment_value("PATH");
  for (const Path folder : words(search_path, ":")) {
    if (access((folder / "sbatch").c_str(), X_OK) == 0) return std::filesystem::absolute(folder);
  }
  fail("sbatch is not on PATH; install Slurm's client commands, or set backend.programs to their folder");
}

std::string successful_output(CommandResult result, std::string_view program) {
  if (result.status != 0)
    fail("{} failed: {}", program, clean_text(trim(result.errors.empty() ? result.output : result.errors)));
  return std::move(result.output);
}

}  // namespace

SlurmCommands::SlurmCommands(Path programs, const Path& slurm_conf, const std::string& job_search_path,
                             const RunnerClient& runner)
    : programs_(programs.empty() ? folder_of_sbatch() : std::move(programs)), runner_(runner) {
  // sbatch passes this on to the job, which finds srun through it.
  environment_["PATH"] = job_search_path + ":" + programs_.string();
  if (const auto file =
          unless_empty(slurm_conf.empty() ? environment_value("SLURM_CONF") : slurm_conf.string()))
    environment_["SLURM_CONF"] = *file;
}

Strings SlurmCommands::command(const std::string& program, Strings arguments) const {
  arguments.insert(arguments.begin(), programs_ / program);
  return arguments;
}

std::string SlurmCommands::output_of(const std::string& program, Strings arguments,
                                     const Environment& environment) const {
  return successful_output(run_command({command(program, std::move(arguments)), as_variables(environment)}),
                           program);
}

std::vector<SlurmJob> SlurmCommands::jobs(const std::string& as_account) const {
  const std::string separator = "|" + random_token().substr(0, 16);
  // In the environment, since other users can read a command line.
  Environment environment = environment_;
  environment.insert({{"SLURM_TIME_FORMAT", "%s"}, {"SQUEUE_FORMAT2", squeue_format(separator)}});
  const Strings arguments{"--noheader", "--all", "--array", "--states=all", "--sort=i"};
  if (as_account.empty()) return parse_squeue(output_of("squeue", arguments, environment), separator);
  const Json commands = Json::array({{{"arguments", command("squeue", arguments)}}});
  return parse_squeue(successful_output(run_all_as(as_account, commands, environment).at(0), "squeue"),
                      separator);
}

std::vector<SlurmNode> SlurmCommands::nodes() const {
  // sinfo takes nine times as long for the same nodes, and knows neither architecture nor system.
  const std::string output =
      output_of("scontrol", {"--all", "--details", "--oneliner", "show", "nodes"}, environment_);
  return parse_nodes(output, current_time());
}

SlurmConfig SlurmCommands::config() const {
  const std::string config = output_of("scontrol", {"show", "config"}, environment_);
  return parse_config(config,
                      output_of("scontrol", {"--all", "--oneliner", "show", "partitions"}, environment_));
}

std::vector<CommandResult> SlurmCommands::run_all_as(const std::string& account, Json commands,
                                                     const Environment& environment) const {
  const Json request{
      {"operation", "commands"}, {"commands", std::move(commands)}, {"environment", environment}};
  const Json answer = runner_.call(account, request, {}, 180);
  std::vector<CommandResult> results;
  for (const Json& result : answer.at("results")) {
    results.push_back({result.at("status").get<int>(), result.at("output").get<std::string>(),
                       clean_text(trim(result.at("errors").get<std::string>()))});
  }
  return results;
}

std::vector<CommandResult> SlurmCommands::submit(const std::string& account,
                                                 const std::vector<Submit>& jobs) const {
  Json commands = Json::array();
  for (const Submit& submit : jobs) {
    Json& one = commands.emplace_back(job_request("sbatch", *submit.job));
    one.update({{"arguments", command("sbatch", submit.options)}, {"input", submit.script}});
  }
  return run_all_as(account, std::move(commands), environment_);
}

CommandResult SlurmCommands::run_as(const std::string& account, const std::string& program,
                                    Strings arguments) const {
  return run_all_as(account, Json::array({{{"arguments", command(program, std::move(arguments))}}}),
                    environment_)
      .at(0);
}

std::vector<BatchNotes> SlurmCommands::batch_notes(const std::string& account, const Strings& folders) const {
  const Json answer = runner_.call(account, {{"operation", "batch-notes"}, {"folders", folders}});
  std::vector<BatchNotes> all;
  for (const Json& notes : answer.at("notes"))
    all.push_back(
        {notes.at("claimed").get<bool>(), notes.at("text").get<std::string>(), notes.at("away").get<bool>()});
  if (all.size() != folders.size()) fail("bes-runner did not answer for every job");
  return all;
}

}  // namespace besd
