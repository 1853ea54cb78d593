// Slurm's commands, run with no shell and no inherited SBATCH_* or SQUEUE_* variables.
// Each throws if it gets no answer.
#pragma once

#include "common/process.h"
#include "service/accounts/runner_client/runner_client.h"
#include "service/execution/slurm/slurm_output.h"

namespace besd {

struct BatchNotes {
  bool claimed = false;
  std::string text;
  bool away = false;  // The file system cannot be read just now.
};

class SlurmCommands {
 public:
  // Empty arguments mean our own PATH and SLURM_CONF.
  SlurmCommands(Path programs, const Path& slurm_conf, const std::string& job_search_path,
                const RunnerClient& runner);

  // As ourselves, or as an account if only its owner can see a job.
  std::vector<SlurmJob> jobs(const std::string& as_account = "") const;
  std::vector<SlurmNode> nodes() const;
  SlurmConfig config() const;

  struct Submit {
    const Job* job;
    Strings options;
    std::string script;
  };
  // In order, as the account. Stops after the first failure.
  std::vector<CommandResult> submit(const std::string& account, const std::vector<Submit>& jobs) const;
  CommandResult run_as(const std::string& account, const std::string& program, Strings arguments) const;
  std::vector<BatchNotes> batch_notes(const std::string& account, const Strings& folders) const;

 private:
  using Environment = std::map<std::string, std::string>;
  Strings command(const std::string& program, Strings arguments) const;
  std::string output_of(const std::string& program, Strings arguments, const Environment& environment) const;
  std::vector<CommandResult> run_all_as(const std::string& account, Json commands,
                                        const Environment& environment) const;

  Path programs_;
  Environment environment_;
  const RunnerClient& runner_;
};

}  // namespace besd
