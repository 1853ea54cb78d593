// This probe finds the control groups that Slurm makes for jobs, and reads the groups' counters. The probe
// knows version 1, version 2, and the names that version 2 has from Slurm 26.05.
#pragma once

#include <map>

#include "common/files.h"
#include "dynattrs/model/job_sample.h"

namespace besd {

class JobCgroups {
 public:
  // `node` chooses among several Slurm daemons on one machine, and `slurmd_uid` is the daemons' account.
  JobCgroups(const Path& root, std::string node, uid_t slurmd_uid)
      : root_(root), top_(root / "sys/fs/cgroup"), node_(std::move(node)), slurmd_uid_(slurmd_uid) {}

  // By name. A job's own level is read, which includes all of the job's steps.
  std::map<std::string, JobSample> read();
  // has_found_slurm() and job_of() are as of the last reading.
  bool has_found_slurm() const { return !homes_.empty(); }
  // Empty if the process is in no job's group.
  std::string job_of(pid_t process) const;

 private:
  // A folder under which Slurm keeps its jobs.
  struct Home {
    enum Kind { version_2, version_1_processors, version_1_memory };
    Path folder;
    Kind kind;
    std::string node;  // Empty unless the folder is named after a node.
  };

  std::string job_that_lists(pid_t process) const;
  void find_homes();
  void search(const Path& folder, int depth);
  std::optional<Home> home_at(const Path& folder) const;

  const Path root_;
  const Path top_;
  const std::string node_;
  const uid_t slurmd_uid_;
  std::vector<Home> homes_;
  SteadyTime next_search_ = SteadyTime::min();
  std::map<std::string, std::string> jobs_by_folder_;
  mutable std::optional<std::map<pid_t, std::string>>
      jobs_by_process_;  // Read only in a round that needs it.
};

}  // namespace besd
