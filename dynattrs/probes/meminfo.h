// This probe reads from /proc/meminfo how much memory jobs can use, and how much of it is free.
#pragma once

#include <map>

#include "dynattrs/model/node.h"

namespace besd {

struct MemoryReading {
  MaybeCount total;  // What ordinary jobs can use: MemTotal less the huge-page pools.
  MaybeCount free;   // What a new job could take without swapping.
  MemorySource source = MemorySource::mem_available;
  MaybeCount swap_total;
  MaybeCount swap_free;
};

MemoryReading parse_meminfo(std::string_view text);
// From /proc/spl/kstat/zfs/arcstats: what ZFS would give back. The kernel counts none of it as available.
Count shrinkable_zfs_cache(std::string_view arcstats);

// Lines of "name value" or "name: value kB", as the kernel's statistics files have them, in bytes.
class KernelCounters {
 public:
  explicit KernelCounters(std::string_view text);
  MaybeCount operator[](std::string_view name) const;

 private:
  std::map<std::string, Count, std::less<>> values_;
};

}  // namespace besd
