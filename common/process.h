// These functions start other programs. No shell is involved, so an argument is never interpreted.
#pragma once

#include <map>
#include <stop_token>

#include "common/clock.h"
#include "common/files.h"
#include "common/text.h"

namespace besd {

struct Command {
  Strings arguments;  // The first is looked up on PATH.
  Strings environment;
  std::string input;
  Duration deadline = 60s;
  // A command that would wait and retry by itself is stopped, with status 1, once its standard error holds
  // any of these texts.
  Strings signs_of_waiting;
  // The input must then be short. Unlike a file, a socket cannot be opened through /proc by our other
  // processes.
  bool is_input_secret = false;
  // A command that prints more is killed, and its output is dropped.
  std::int64_t most_output_bytes = INT64_MAX;
  std::stop_token stop;  // Kills the command.
};

struct CommandResult {
  int status = -1;  // The exit code, or -1 if the command was killed.
  std::string output;
  std::string errors;
  bool was_too_much = false;  // The command passed its deadline, or its limit on output.
};

// Past the deadline the command is killed. The call returns only once the command has gone.
CommandResult run_command(const Command& command);
// Starts a program in its own session, with default signals and only these three descriptors.
pid_t spawn_process(const Strings& arguments, const Strings& environment, int input, int output, int errors);
// For a child, before its exec: no signal stays blocked, ignored or handled.
void restore_default_signals();
// A null-terminated array for exec, which points into the strings.
std::vector<char*> c_strings(const Strings& strings);
Strings current_environment();
// "NAME=value" for each.
Strings as_variables(const std::map<std::string, std::string>& environment);
// Empty if the variable is not set.
std::string environment_value(const char* name);

}  // namespace besd
