// Has the kernel hold local jobs to their memory and processors, in a cgroup that systemd has delegated.
//
// Each job gets a cgroup directly below that one, and the service's own processes go into one more. To be
// able to start again, a unit that stops turns the controllers off, which wipes the jobs' limits. keep_up()
// sets them again.
#pragma once

#include <map>

#include "common/files.h"
#include "dynattrs/model/node.h"

namespace besd {

struct Limits {
  Count processors = 0;
  Count memory_bytes = 0;  // 0 for no limit.
};

// One thread makes every call.
class JobLimits {
 public:
  // With a launcher, jobs start in the launcher's cgroup, and otherwise in ours. `verdict_file` gets what
  // verdict_in() reads.
  JobLimits(Path launcher_socket, Path verdict_file);

  // Call this often, with every job that may be running, by its tag. The cgroups of other jobs are removed.
  void keep_up(const std::map<std::string, Limits>& jobs);
  // The cgroup for a job that is about to start, or empty if there is none to be had.
  Path make_cgroup(const std::string& tag, const Limits& limits);

  // Why the kernel does not hold jobs, as besd last found. Empty if the kernel does.
  static std::string objection_in(const Path& verdict_file);

 private:
  Path find_delegated() const;
  bool has_controllers() const;
  void set_up(const std::map<std::string, Limits>& jobs);
  void note_verdict(const std::string& objection);

  const Path launcher_socket_;
  const Path verdict_file_;
  Path top_;  // Empty unless it is set up.
  std::optional<std::string> objection_;
};

}  // namespace besd
