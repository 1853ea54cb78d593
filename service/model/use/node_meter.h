// What one job has used on one node, added up from that node's rounds. Times count from the job's start.
// Beside each sum is the time that the sum covers, and no sum covers a time with no report.
#pragma once

#include "dynattrs/model/node.h"

namespace besd {

struct NodeMeter {
  // `sample` is null if the round does not list the job. A suspended job is not idle, so it is not measured.
  void add(const JobSample* sample, const JobSamples& round, Duration at, bool is_suspended);
  // With the time for which the job had no process here counted as idle, but not beyond `end`.
  NodeMeter settled(Duration end) const;
  bool is_fresh(Duration at) const;
  // Whether the last round showed for certain that none of the job's GPUs here did any work.
  bool shows_idle_gpus() const;

  std::string node;

  // Of the last round.
  Duration last_at{};
  Duration interval{};
  bool was_listed = false;
  bool sees_gpu_users = false;
  std::optional<ProcessorTime> counter;
  Count counter_id = 0;
  Count rounds_in_doubt = 0;  // After a counter has begun anew, until it has proved to last.
  std::optional<double> processors_now;
  MaybeCount memory_now;
  GpuSample gpus_now;
  // Up to last_at. This time is not in the sums yet, since the job may prove to have ended by then.
  Duration unlisted_for{};

  ProcessorTime processor_time;
  Duration processors_measured_for{};
  Count peak_memory_bytes = 0;
  MaybeCount peak_memory_with_cache_bytes;
  Count mapped_file_bytes = 0;
  Duration memory_measured_for{};

  // In GPUs times seconds. The GPUs in use count only while all of the GPUs' users were seen.
  double gpus_busy = 0;
  double gpus_measured = 0;
  double gpus_in_use = 0;
  Duration gpu_users_seen_for{};
  MaybeCount peak_gpu_memory_bytes;

 private:
  void count_unlisted(Duration end);
  void add_unlisted(Duration elapsed, Duration covered);
  void add_processor_time(const JobSample& sample, Duration elapsed, Duration covered);
  void add_gpus(const GpuSample& gpus, Duration covered);
};

}  // namespace besd
