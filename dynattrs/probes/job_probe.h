// These probes say what each job on this machine uses. The probes need no privilege. Only one thread at a
// time may call a probe, and a probe's first round measures no interval.
#pragma once

#include "dynattrs/probes/job_cgroups.h"
#include "dynattrs/probes/job_gpus.h"
#include "dynattrs/probes/process_trees.h"

namespace besd {

// A process whose descendants belong to a job.
struct TreeTop {
  std::string job;
  pid_t pid = 0;
};

// Adds up each job's trees. A tree that has ended stays in its job's count for as long as the job has another
// tree.
class JobTrees {
 public:
  std::map<std::string, JobSample> read(const ProcessTable& table, const std::vector<TreeTop>& tops);
  // As of the last reading. Empty if the process belongs to no job.
  std::string job_of(pid_t process) const;

 private:
  struct JobTree {
    std::string job;
    ProcessTree tree;
  };

  // By the pid and start tick of each tree's top.
  std::map<std::pair<pid_t, std::uint64_t>, JobTree> trees_;
  std::map<std::string, JobSample> jobs_;
  std::map<pid_t, std::string> jobs_by_process_;
  bool has_read_ = false;
};

// Slurm's jobs, by their control groups. Whatever the control groups lack comes from the processes under each
// slurmstepd.
class SlurmJobProbe {
 public:
  SlurmJobProbe(const Path& root, std::string node, uid_t slurmd_uid)
      : root_(root), slurmd_uid_(slurmd_uid), cgroups_(root, std::move(node), slurmd_uid), table_(root) {}

  // Nothing if no trace of Slurm can be seen, since an empty list would say that every job is idle.
  std::optional<JobSamples> measure(const Devices& devices);

 private:
  std::vector<TreeTop> find_step_daemons();
  std::string job_in_title(pid_t pid) const;
  bool is_of_slurms_account(pid_t pid) const;
  bool sees_slurmd() const;
  std::optional<std::string> job_of(pid_t process) const;

  const Path root_;
  const uid_t slurmd_uid_;
  JobCgroups cgroups_;
  ProcessTable table_;
  JobTrees trees_;
  // The job that each process's title names, if any.
  std::map<std::pair<pid_t, std::uint64_t>, std::string> titles_;
  SteadyTime last_round_ = steady_now();
};

// A job of the local back end. The job's shepherd reaps whatever detaches, so the shepherd's tree is the
// whole job.
struct ShepherdedJob {
  TreeTop top;
  Devices devices;
};

class LocalJobProbe {
 public:
  explicit LocalJobProbe(const Path& root) : table_(root) {}

  JobSamples measure(const std::vector<ShepherdedJob>& jobs, const Devices& devices);

 private:
  ProcessTable table_;
  JobTrees trees_;
  SteadyTime last_round_ = steady_now();
};

}  // namespace besd
