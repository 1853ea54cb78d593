// A job as requested on the command line or in JSON. Both ask in the same terms, and both become JSDL, so the
// service reads every job with one reader.
#pragma once

#include <span>
#include <variant>

#include "common/text.h"

namespace besd {

struct JobOptions {
  Strings command;  // With a script, the script's name and arguments.
  std::string script;
  std::string script_path;  // Where the client read the script.
  std::string here;         // The folder that the job is submitted from, if the job is to run there.
  std::string same_inputs_as;
  std::string mends;
  std::string table;       // CSV, with a row for each element.
  Strings data;            // Each is "NAME=ID".
  std::string input_name;  // The name of the job's file that serves as standard input.

  // Each of the rest has a row in job_options().
  std::string wrapped_command;
  std::string name;
  std::string project;
  std::string account;
  std::string directory;
  Strings variables;  // Each is "NAME=VALUE", or the name of one of the caller's variables.
  std::string time;
  unsigned cpus = 0;
  unsigned nodes = 0;
  std::string memory;
  Strings gpus;
  Strings resources;
  Strings traits;
  std::string hosts;
  std::string partition;
  bool exclusive = false;
  bool requeue = false;
  bool login = false;
  bool held = false;
  bool notifies = false;
  std::string array;
  std::string retries;
  Strings after;
  Strings after_any;
  Strings handovers;  // Each "ID:PATH".
  Strings sbatch_options;

  unsigned tasks = 0;
  unsigned tasks_per_node = 0;
  unsigned cpus_per_task = 0;
  std::string memory_per_cpu;
  std::string gres;
  std::string gpus_in_all;
  std::string qos;
  std::string reservation;
  std::string comment;
  std::string output;
  std::string error;
  std::string dependency;
  std::string clusters;
};

// One option, by all of its names.
struct JobOption {
  enum Traits : unsigned {
    // The element is a child of jsdl:Resources, and its text is the value of sbatch's option.
    is_passed_on = 1,
    tells_fit = 2,       // "bes fit" takes the option.
    can_be_updated = 4,  // "bes update" takes the option.
  };
  using Member = std::variant<std::string JobOptions::*, unsigned JobOptions::*, bool JobOptions::*,
                              Strings JobOptions::*>;

  const char* flags;         // With commas between them. The first long flag is the option's name.
  const char* field;         // In JSON.
  std::string_view element;  // In JSDL, without its prefix.
  std::string_view sbatch;   // Empty if sbatch has no such option.
  Member member;
  unsigned traits;
  const char* value_name;
  const char* help;

  bool has(Traits trait) const { return (traits & trait) != 0; }
  bool is_given_in(const JobOptions& options) const;
};

std::span<const JobOption> job_options();
// Null if no option becomes an element of that name.
const JobOption* option_of_element(std::string_view element);

// Makes a script of the wrapped command, if there is one.
void unwrap(JobOptions& options);

}  // namespace besd
