// These functions turn command-line options into JSDL and filters. They do not contact the service.
#pragma once

#include "common/text.h"

namespace besd {

struct JobOptions {
  Strings command;  // With a script, its name and its arguments.
  std::string script;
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
  std::string standard_input;  // A file, or "-".
  Strings inputs;
  Strings outputs;
};

std::string make_resources(const JobOptions& options);
// With no command, it says only what the options do, for with_changes().
std::string make_job(const JobOptions& options);
// The job, with whatever the other says in place of its own.
std::string with_changes(const std::string& job, const std::string& changes);

struct ActivitySelection {
  Strings users;
  Strings owners;
  Strings states;
  Strings names;
  Strings projects;
  Strings nodes;
  Strings ids;
  Strings arrays;
  Strings local_ids;
  Strings wasting;
  std::string since;
  std::string until;
  std::string basis = "submitted";
  bool mine = false;
};

// An xsd:dateTime. "2h" is two hours ago, and a date alone is its midnight, UTC.
std::string moment(const std::string& text);
std::string activity_terms(const ActivitySelection& selection);
// Terms that select at least these ids.
std::string id_terms(const Strings& ids);
// `tag` may carry attributes.
std::string element(std::string_view tag, std::string_view text);
std::string advanced_filter(std::string_view terms);

}  // namespace besd
