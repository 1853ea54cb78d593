// Reading what squeue and scontrol print, from 22.05 on. Nothing here runs a command.
#pragma once

#include "service/model/activity/lifecycle.h"

namespace besd {

struct SlurmJob {
  std::string id;  // "17", or "17_3" in an array.
  std::string uid;
  std::string user;
  std::string state;
  int exit_code = 0;
  int signal = 0;
  Time submitted = 0;
  std::optional<Time> started;
  std::optional<Time> ended;
  std::string nodes;
  std::optional<std::int64_t> processors;
  std::string reason;
  std::string required_nodes;
  std::string account;
  std::string name;
  std::string comment;
  std::string directory;

  // Slurm can give an id out twice, so an id alone is no identity.
  std::string key() const;
  bool held() const { return state == "PENDING" && reason.starts_with("JobHeld"); }
  // What this row says has happened. The state outranks the exit code.
  Event event() const;
};

// Names are printed raw, so the separator must be unguessable; it ends every field.
std::string squeue_format(std::string_view separator);
std::vector<SlurmJob> parse_squeue(std::string_view output, std::string_view separator);

struct SlurmNode {
  std::string name;
  Inventory inventory;
  Allocation allocation;
  std::optional<Sample> sample;
  Strings features;
};

// From "scontrol -a -d -o show nodes".
std::vector<SlurmNode> parse_nodes(std::string_view output, Time now);
// "gpu:t4:2(S:0-1),gpu:v100:1".
std::vector<Resource> parse_gres(std::string_view text);

struct SlurmConfig {
  bool private_jobs = false;
  Time min_job_age = 300 * one_second;  // How long an ended job stays listed. 0 is for ever.
  MaybeCount default_memory_per_processor;
  std::string default_partition;
  std::map<std::string, Count> longest_seconds;  // By partition, where there is a limit.
};

// From "scontrol show config" and "scontrol -a -o show partitions".
SlurmConfig parse_config(std::string_view config, std::string_view partitions);
// Whether an error means that the controller could not be reached, and not that it said no.
bool is_outage(std::string_view error);

}  // namespace besd
