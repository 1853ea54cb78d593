// A node has three records, each with one writer: inventory, sample and allocation.
// A value that is not known is absent, never zero.
#pragma once

#include <cstdint>
#include <memory>

#include "common/clock.h"
#include "common/names.h"
#include "dynattrs/model/job_sample.h"

namespace besd {

using Count = std::uint64_t;
using MaybeCount = std::optional<Count>;

// Anything that is handed out in whole units: GPUs, FPGAs, licences.
struct Resource {
  std::string kind;
  std::string model;
  Count count = 0;
  MaybeCount memory_bytes;  // On each device.
  auto operator<=>(const Resource&) const = default;
};

// What rarely changes.
struct Inventory {
  std::string architecture;  // As uname prints the architecture.
  std::string os;
  std::string os_version;
  MaybeCount processors;
  MaybeCount processor_hz;
  MaybeCount network_bits_per_second;
  MaybeCount memory_bytes;
  MaybeCount swap_bytes;
  Strings traits;
  std::vector<Resource> resources;
  Strings partitions;  // From the scheduler. Partitions take no part in whether nodes are alike.

  bool operator==(const Inventory&) const = default;
  MaybeCount virtual_memory_bytes() const;
  // Sorts the lists and merges repeats, so that equal nodes compare equal.
  void normalise();
};

// JSDL's name for an architecture or a system, or "other".
std::string jsdl_architecture(std::string_view architecture);
std::string jsdl_os(std::string_view os);

enum class MemorySource { mem_available, estimate, cgroup, scheduler };
template <>
inline constexpr auto names_of<MemorySource> =
    std::to_array<std::string_view>({"mem-available", "estimate", "cgroup", "scheduler"});

struct ProcessorUse {
  std::uint32_t number = 0;
  float utilization = 0;
};

struct ResourceUse {
  std::string kind;
  std::string model;
  std::optional<double> utilization;  // The mean over the devices of this model.
  MaybeCount memory_used_bytes;
};

// What was measured.
struct Sample {
  Time taken;
  std::vector<ProcessorUse> processors;
  std::optional<double> load_average;
  MaybeCount memory_free_bytes;
  std::optional<MemorySource> memory_free_source;
  MaybeCount swap_free_bytes;
  std::vector<ResourceUse> resources;
  // Activities that leave an allocated GPU idle. The service adds them.
  std::vector<std::int64_t> idle_gpu_activities;
};

struct Report {
  std::optional<Inventory> inventory;
  std::optional<Sample> sample;
  std::optional<JobSamples> jobs;
};

enum class NodeState { up, draining, down, unscheduled };
template <>
inline constexpr auto names_of<NodeState> =
    std::to_array<std::string_view>({"Up", "Draining", "Down", "Unscheduled"});

// Processors that the scheduler keeps for somebody's later use.
struct Reserved {
  std::optional<Time> from;  // Absent if the reservation has begun.
  Count processors = 0;
  bool operator==(const Reserved&) const = default;
};

// Why a node starts no jobs.
struct NodeReason {
  std::string text;  // Empty if there is none.
  std::string by;
  std::optional<Time> since;
  bool operator==(const NodeReason&) const = default;
};

// What is promised to jobs.
struct Allocation {
  NodeState state = NodeState::up;
  Count processors = 0;
  Count memory_bytes = 0;
  std::vector<Count> resources;  // In the order of the inventory's.
  std::vector<std::int64_t> activities;
  std::vector<Reserved> reserved;
  NodeReason reason;
  bool closed = false;        // The node is in no partition that starts jobs.
  bool never_booted = false;  // So the node's system and architecture are not known yet.

  bool operator==(const Allocation&) const = default;
  // What reservations keep from a job that would run from now until `until`.
  Count processors_reserved(Time until = Time::min()) const;
};

// "6.1" from "6.1.0-18-amd64", so that a routine kernel update does not split a group.
std::string kernel_series(std::string_view release);
// Four decimal places, which is finer than the kernel's tick can measure.
double round_measure(double value);
// Letters, digits, '.', '_' and '-', so that names survive lists, hostlists and URLs.
bool is_node_name(std::string_view name);

}  // namespace besd
