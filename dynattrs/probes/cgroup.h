// This probe reads the limits of this process's control groups, version 1 or 2. Each limit is the
// tightest that the group or any of its parents sets.
#pragma once

#include <set>

#include "common/files.h"
#include "dynattrs/model/node.h"

namespace besd {

struct CgroupLimits {
  MaybeCount memory_bytes;
  MaybeCount memory_free_bytes;  // The limit less what is used and cannot be reclaimed.
  MaybeCount processor_quota;    // Rounded up to whole processors.
  std::optional<std::set<std::uint32_t>> processors;
};

CgroupLimits read_cgroup_limits(const Path& root);

}  // namespace besd
