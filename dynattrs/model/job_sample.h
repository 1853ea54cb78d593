// What a node measured of the jobs on it, in one round. A value that is not known is absent, never zero.
#pragma once

#include "common/clock.h"
#include "common/text.h"

namespace besd {

struct ProcessorTime {
  Duration user{};  // All of it, where the kernel does not tell the two apart.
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
  std::uint64_t measured = 0;  // Those that it has to itself, and whose utilisation is known.
  double busy = 0;             // The sum of their utilisations.
  std::optional<std::uint64_t> memory_bytes;
};

struct JobSample {
  std::string job;  // As the node knows it: the scheduler's number, or the name of its cgroup.
  // A counter, so that a lost report loses no time.
  std::optional<ProcessorTime> processor_time;
  bool counts_from_start = false;             // Otherwise only the counter's growth means anything.
  std::optional<std::uint64_t> memory_bytes;  // Without file cache.
  std::uint64_t mapped_file_bytes = 0;        // The most that one process has. It is for besd's own jobs.
  GpuSample gpus;
};

// It lists every job that has a process on the node, so any other job is idle there.
struct JobSamples {
  Duration interval{};  // Since the round before.
  // Every GPU is idle or has known users, so a job's GPU that is not among its `used` is idle.
  bool sees_gpu_users = false;
  std::vector<JobSample> jobs;  // In the order of their names.
};

}  // namespace besd
