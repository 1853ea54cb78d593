#include "dynattrs/probes/meminfo.h"

#include "dynattrs/probes/sysfs.h"

namespace besd {

namespace {

Count huge_page_bytes(std::string_view info) {
  if (const auto all_pools = counter_in(info, "Hugetlb")) return *all_pools;
  // Older kernels state only the pool of the default page size.
  return counter_in(info, "HugePages_Total").value_or(0) * counter_in(info, "Hugepagesize").value_or(0);
}

Count file_cache_bytes(std::string_view info) {
  if (const auto active = counter_in(info, "Active(file)"))
    return *active + counter_in(info, "Inactive(file)").value_or(0);
  // Shared memory counts as cached, but cannot be dropped.
  const Count cached = counter_in(info, "Cached").value_or(0) + counter_in(info, "Buffers").value_or(0);
  const Count shared = counter_in(info, "Shmem").value_or(0);
  return cached - std::min(cached, shared);
}

}  // namespace

MemoryReading parse_meminfo(std::string_view info) {
  MemoryReading reading{.swap_total = counter_in(info, "SwapTotal"),
                        .swap_free = counter_in(info, "SwapFree")};
  const Count huge = huge_page_bytes(info);
  const Count total = counter_in(info, "MemTotal").value_or(0);
  if (total <= huge) return reading;
  reading.total = total - huge;

  // The kernel has already taken huge pages out of the free figures.
  reading.free = counter_in(info, "MemAvailable");
  const auto unused = counter_in(info, "MemFree");
  if (!reading.free && unused) {
    reading.free = *unused + file_cache_bytes(info) + counter_in(info, "SReclaimable").value_or(0);
    reading.source = MemorySource::estimate;
  }
  if (reading.free) reading.free = std::min(*reading.free, total - huge);
  return reading;
}

Count shrinkable_zfs_cache(std::string_view arcstats) {
  MaybeCount size;
  MaybeCount floor;
  for (const auto line : lines(arcstats)) {
    const auto fields = words(line);  // Name, type and value.
    if (fields.size() != 3) continue;
    if (fields[0] == "size") size = parse_number<Count>(fields[2]);
    if (fields[0] == "c_min") floor = parse_number<Count>(fields[2]);
  }
  if (!size || !floor || *size < *floor) return 0;
  return *size - *floor;
}

}  // namespace besd
