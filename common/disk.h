// How much of a disk is left. Uploads and transfers stop short of its end, so that everyone's small writes go
// on.
#pragma once

#include <algorithm>
#include <limits>

#include "common/files.h"

namespace besd {

struct DiskSpace {
  std::int64_t free = std::numeric_limits<std::int64_t>::max();
  std::int64_t margin = 0;  // 64 MiB, or an eighth of a small disk.

  // A file system that does not tell its size counts as endless.
  static DiskSpace of(const Path& path) {
    std::error_code unknown;
    const std::filesystem::space_info space = std::filesystem::space(path, unknown);
    if (unknown || space.capacity == 0) return {};
    return {static_cast<std::int64_t>(space.available),
            static_cast<std::int64_t>(std::min<std::uintmax_t>(64 << 20, space.capacity / 8))};
  }
  bool has_room_for(std::int64_t bytes) const { return free - margin >= bytes; }
};

}  // namespace besd
