// Reading what squeue and scontrol print, from 22.05 on. Nothing here runs a command.
#pragma once

#include "service/execution/batch/driver.h"

namespace besd {

struct SlurmJob {
  std::string id;  // "17", or "17_3" in an array.
  std::string uid;
  std::string user;
  std::string state;
  int exit_code = 0;
  int signal = 0;
  Time submitted;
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
  // What this row says has happened. The state outranks the exit code.
  Event event() const;
  ListedJob listed() const;
};

// Names are printed raw, so the separator must be unguessable; it ends every field.
std::string squeue_format(std::string_view separator);
std::vector<SlurmJob> parse_squeue(std::string_view output, std::string_view separator);

// From "scontrol -a -d -o show nodes".
std::vector<ListedNode> parse_nodes(std::string_view output, Time now);
// "gpu:t4:2(S:0-1),gpu:v100:1".
std::vector<Resource> parse_gres(std::string_view text);

// From "scontrol show config" and "scontrol -a -o show partitions".
SchedulerConfig parse_config(std::string_view config, std::string_view partitions);

}  // namespace besd
