#include "dynattrs/probes/job_gpus.h"

#include <set>

namespace besd {

namespace {

// An idle GPU can show a per cent or two.
constexpr double most_when_idle = 0.02;

struct UsersOfOneGpu {
  std::set<std::string> jobs;  // With an empty name for whatever is no job.
  bool may_have_others = false;
};

UsersOfOneGpu users_of(const Device& gpu, const GpuUsers& users) {
  UsersOfOneGpu found;
  if (gpu.processes) {
    for (const GpuProcess& process : *gpu.processes) {
      const auto job = users.job_of_process(process.pid);
      if (job) found.jobs.insert(*job);
      if (!job) found.may_have_others = true;
    }
    // A job can work through a process that is not its own, as in a container or under an MPS server.
    const bool has_a_job = found.jobs.size() > found.jobs.count("");
    if (!has_a_job && gpu.utilization.value_or(1) > most_when_idle) found.may_have_others = true;
  } else if (const std::string holder = users.holder_of(gpu); !holder.empty()) {
    found.jobs.insert(holder);
  } else {
    found.may_have_others = gpu.utilization.value_or(1) > most_when_idle;
  }
  return found;
}

MaybeCount memory_in_use(const Device& gpu) {
  if (!gpu.processes) return gpu.memory_used_bytes;
  Count sum = 0;
  for (const GpuProcess& process : *gpu.processes) {
    if (!process.memory_bytes) return gpu.memory_used_bytes;
    sum += *process.memory_bytes;
  }
  return sum;
}

void credit_whole(const Device& gpu, GpuSample& sample) {
  if (const MaybeCount bytes = memory_in_use(gpu))
    sample.memory_bytes = sample.memory_bytes.value_or(0) + *bytes;
  if (!gpu.utilization) return;
  ++sample.measured;
  sample.busy = round_measure(sample.busy + *gpu.utilization);
}

}  // namespace

bool credit_gpus(const Devices& devices, const GpuUsers& users, std::map<std::string, JobSample>& jobs) {
  bool has_gpus = false;
  bool sees_all_users = true;
  for (const Device& device : devices) {
    if (device.kind != "gpu") continue;
    has_gpus = true;
    const UsersOfOneGpu found = users_of(device, users);
    if (found.may_have_others) sees_all_users = false;
    // The figures of a shared GPU cannot be divided, so nobody gets the figures.
    const bool is_shared = found.jobs.size() > 1 || found.may_have_others;
    for (const auto& name : found.jobs) {
      const auto job = jobs.find(name);
      if (job == jobs.end()) continue;
      ++job->second.gpus.used;
      if (!is_shared) credit_whole(device, job->second.gpus);
    }
  }
  return has_gpus && sees_all_users;
}

}  // namespace besd
