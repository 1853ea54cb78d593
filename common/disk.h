// How much of a disk is left. Uploads and transfers stop short of the disk's end, so that everyone's small
// writes go on.
#pragma once

#include <algorithm>
#include <limits>

#include <sys/statvfs.h>

#include "common/files.h"

namespace besd {

struct DiskSpace {
  std::int64_t free = std::numeric_limits<std::int64_t>::max();
  std::int64_t margin = 0;  // 64 MiB, or an eighth of a small disk.

  // A file system that does not tell its size counts as endless.
  static DiskSpace of(const Path& path) {
    std::error_code unknown;
    const std::filesystem::space_info space = std::filesystem::space(path, unknown);
    return unknown ? DiskSpace{} : with(space.available, space.capacity);
  }
  static DiskSpace of_open_file(int descriptor) {
    struct statvfs space{};
    if (fstatvfs(descriptor, &space) != 0) return {};
    return with(space.f_bavail * space.f_frsize, space.f_blocks * space.f_frsize);
  }
  static DiskSpace with(std::uintmax_t available, std::uintmax_t capacity) {
    if (capacity == 0) return {};
    return {static_cast<std::int64_t>(available),
            static_cast<std::int64_t>(std::min<std::uintmax_t>(64 << 20, capacity / 8))};
  }
  bool has_room_for(std::int64_t bytes) const { return free - margin >= bytes; }
};

}  // namespace besd
