// The command line of bes. Each group of commands declares its options, and hands them to the command's
// function.
#pragma once

#include "client/commands.h"
#include "common/command_line.h"

namespace besd {

// All that the parser fills in.
struct Arguments {
  GlobalOptions global;
  SubmitOptions submit;
  ListOptions list;
  NodeOptions nodes;
  ReportOptions report;
  Strings words;
  std::string rerun_id;
  std::string timeout;
  bool moves = false;
  std::string rank = "best-fit";
  GetOptions get;
  LogOptions logs;
  LoginOptions login;
  bool with_settings = false;
  bool only_failed = false;
  bool dry_run = false;
  bool xml = false;
  bool strict = false;
  bool management = false;
};

constexpr const char* id_help =
    "Jobs, by the ids that submit printed, such as 17 or 17@north, or by Slurm's as slurm:4711";
constexpr const char* overwrite_help = "Also replace the files here that you did not name one by one";

// `after_separator` has the words that followed "--" or a script.
void add_job_commands(CLI::App& app, Arguments& given, const std::optional<Strings>& after_separator);
void add_activity_commands(CLI::App& app, Arguments& given);
void add_data_commands(CLI::App& app, Arguments& given);
void add_report_command(CLI::App& app, Arguments& given);
void add_identity_commands(CLI::App& app, Arguments& given);
void add_service_commands(CLI::App& app, Arguments& given);

// `run` gives the exit code.
CLI::App* add_command(CLI::App& app, const char* name, const char* description, std::function<int()> run);
CLI::Option* repeatable(CLI::App* command, const char* name, Strings& values, const char* value_name,
                        const char* description);
CLI::Option* single(CLI::App* command, const char* name, std::string& value, const char* value_name,
                    const char* description);
// A value for which `parse` throws is wrong usage.
CLI::Validator parsed_by(const std::function<void(const std::string&)>& parse);
CLI::Validator at_least(double least);

}  // namespace besd
