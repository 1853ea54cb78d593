// What a node measured of its jobs, in one round. A value that is not known is absent, never zero.
#pragma once

#include "common/clock.h"
#include "common/text.h"

namespace besd {

struct ProcessorTime {
  Duration user{};  // All the time, where the kernel does not tell user and system time apart.
  Duration system{};

  Duration total() const { return user + system; }
  ProcessorTime operator+(ProcessorTime other) const { return {user + other.user, system + other.system}; }
  // Neither part goes below zero.
  ProcessorTime beyond(ProcessorTime other) const {
    return {std::max(0ms, user - other.user), std::max(0ms, system - other.system)};
  }
  bool operator==(const ProcessorTime&) const = default;
};

// The GPUs on which a job has a process.
struct GpuSample {
  std::uint64_t used = 0;
  std::uint64_t measured = 0;  // The GPUs that the job has to itself, and whose utilisation is known.
  double busy = 0;             // The sum of the measured GPUs' utilisations.
  std::optional<std::uint64_t> memory_bytes;
};

struct JobSample {
  std::string job;  // The node's name for the job: the scheduler's number, or the name of the job's cgroup.
  // A counter, so that a lost report loses no time.
  std::optional<ProcessorTime> processor_time;
  bool counts_from_start = false;  // Otherwise only the counter's growth means anything.
  // Changes whenever the counter may have lost time, as when a step has ended. Zero if the node does not say.
  std::uint64_t counter_id = 0;
  std::optional<std::uint64_t> memory_bytes;                  // Without file cache.
  std::optional<std::uint64_t> peak_memory_with_cache_bytes;  // The kernel's own peak.
  std::uint64_t mapped_file_bytes = 0;  // The most that one process has. The figure is for besd's own jobs.
  GpuSample gpus;
};

// Lists every job that has a process on the node, so any other job is idle there.
struct JobSamples {
  Duration interval{};  // Since the round before.
  // Every GPU is idle or has known users, so a job's GPU that is not among the job's `used` is idle.
  bool sees_gpu_users = false;
  std::vector<JobSample> jobs;  // In the order of the jobs' names.
};

}  // namespace besd
