// One stay of a job on its nodes. Runs are what totals are made of, and they outlive their activities.
#pragma once

#include "service/model/activity/activity.h"

namespace besd {

// What runs are grouped by. Whatever a job does not have is empty.
struct Payer {
  std::string account;
  std::string owner_key;
  std::string project;
  std::string partition;
  std::string quality_of_service;
  std::string gpu_model;

  static Payer of(const Activity& activity);
  bool operator==(const Payer&) const = default;
};

// An amount, and for how long each processor or GPU was measured to find it. The amount is a time in
// milliseconds, or a peak in bytes.
struct Measured {
  std::int64_t amount = 0;
  Duration measured_for{};

  bool operator==(const Measured&) const = default;
};

struct Run {
  Time started;
  Time ended;
  std::int64_t processors = 0;
  std::int64_t usable_processors = 0;
  std::optional<std::int64_t> gpus;
  std::optional<std::int64_t> memory_bytes;
  Duration allocated_time{};
  std::optional<Duration> wait;
  std::optional<Measured> processor_time;
  std::optional<Measured> gpu_time;
  std::optional<Measured> peak_memory;

  // For an activity that has started, and has a wall time.
  static Run of(const Activity& activity);
  // Takes what was measured.
  void add_use(const Usage& usage);
  Usage usage() const;
  bool operator==(const Run&) const = default;
};

}  // namespace besd
