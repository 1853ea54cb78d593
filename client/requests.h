// These functions turn command-line options into JSDL and filters. They do not contact the service.
#pragma once

#include "common/text.h"

namespace besd {

struct JobOptions {
  Strings command;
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
  Strings inputs;
  Strings outputs;
};

std::string make_resources(const JobOptions& options);
std::string make_job(const JobOptions& options);

struct ActivitySelection {
  Strings users;
  Strings owners;
  Strings states;
  Strings names;
  Strings projects;
  Strings nodes;
  Strings ids;
  std::string since;
  std::string until;
  std::string basis = "submitted";
  bool mine = false;
};

std::string activity_terms(const ActivitySelection& selection);
// Terms that select at least these ids.
std::string id_terms(const Strings& ids);
// `tag` may carry attributes.
std::string element(std::string_view tag, std::string_view text);
std::string advanced_filter(std::string_view terms);

}  // namespace besd
