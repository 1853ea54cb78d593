// Which job each GPU works for. Only the GPU's processes say: a job's own GPU numbers are local to the job's
// cgroup, and the job's variables can be missing, in conflict or unreadable.
#pragma once

#include <functional>
#include <map>

#include "dynattrs/probes/device.h"

namespace besd {

struct GpuUsers {
  // Empty for a process of no job. Nothing if we cannot tell.
  std::function<std::optional<std::string>(pid_t)> job_of_process;
  // For a GPU that lists no processes: the job that was given the GPU, or empty.
  std::function<std::string(const Device&)> holder_of;
};

// Adds each GPU to the jobs that use the GPU. False if there is no GPU, or if a GPU may be working for
// somebody unknown.
bool credit_gpus(const Devices& devices, const GpuUsers& users, std::map<std::string, JobSample>& jobs);

}  // namespace besd
