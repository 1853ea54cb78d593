// A job as requested on the command line or in JSON, and the JSDL that stands for the job. So the command
// line and JSON ask in the same terms, and the service reads every job with one reader. Each function throws
// with the cause.
#pragma once

#include "service/model/activity/activity.h"

namespace besd {

struct JobOptions {
  Strings command;  // With a script, the script's name and arguments.
  std::string script;
  std::string script_path;  // Where the client read the script.
  std::string name;
  std::string project;
  std::string account;
  std::string directory;
  Strings variables;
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
  std::string qos;
  std::string reservation;
  unsigned tasks = 0;
  unsigned tasks_per_node = 0;
  unsigned cpus_per_task = 0;
  Strings sbatch_options;
  bool login = false;
  bool held = false;
  std::string array;
  Strings after;
  Strings after_any;
  Strings handovers;  // Each "ID:PATH".
  std::string same_inputs_as;
  std::string input_name;  // The name of the job's file that serves as standard input.
};

std::string make_resources(const JobOptions& options);
// With no command, the JSDL says only what the options do, for with_changes().
std::string make_job(const JobOptions& options);
// The job's JSDL, with whatever `changes` says in place of the job's own values.
std::string with_changes(const std::string& job, const std::string& changes);

// The JSDL that runs an ended activity again, with the same inputs. `jobs` are an array's elements, or else
// the activity itself. Throws a Refusal if there is nothing to run again.
std::string job_again(ActivityId id, const std::string& document, const std::vector<Activity>& jobs,
                      bool only_failed, JobOptions changes);

}  // namespace besd
