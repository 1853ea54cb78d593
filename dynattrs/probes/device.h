// The probes report devices one by one, so that a job can be told which devices it was given.
#pragma once

#include <sys/types.h>

#include "dynattrs/model/node.h"

namespace besd {

struct GpuProcess {
  pid_t pid = 0;
  MaybeCount memory_bytes;
};

// One unit of a counted resource.
struct Device {
  std::string kind;
  std::string model;
  std::string variable;  // Tells a job which units it was given, such as CUDA_VISIBLE_DEVICES.
  std::string id;        // This unit's name in that variable.
  MaybeCount memory_bytes;
  MaybeCount memory_used_bytes;
  std::optional<double> utilization;
  std::optional<std::vector<GpuProcess>> processes;  // Absent if the probe cannot list the processes.

  // NVIDIA's ids name one card in all the world. Any other id may only be a position.
  bool has_unique_id() const { return id.starts_with("GPU-") || id.starts_with("MIG-"); }
};
using Devices = std::vector<Device>;

constexpr const char* nvidia_variable = "CUDA_VISIBLE_DEVICES";
constexpr const char* amd_variable = "ROCR_VISIBLE_DEVICES";

}  // namespace besd
