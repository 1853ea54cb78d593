// This probe reads from /proc/meminfo how much memory jobs can use, and how much of that memory is free.
#pragma once

#include "dynattrs/model/node.h"

namespace besd {

struct MemoryReading {
  MaybeCount total;  // What ordinary jobs can use: MemTotal less the huge-page pools.
  MaybeCount free;   // What a new job could take without swapping.
  MemorySource source = MemorySource::mem_available;
  MaybeCount swap_total;
  MaybeCount swap_free;
};

MemoryReading parse_meminfo(std::string_view info);
// From /proc/spl/kstat/zfs/arcstats: what ZFS would give back. The kernel counts none of that memory as
// available.
Count shrinkable_zfs_cache(std::string_view arcstats);

}  // namespace besd
