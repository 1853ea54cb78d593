#include "dynattrs/probes/meminfo.h"

namespace besd {

namespace {

Count huge_page_bytes(const KernelCounters& info) {
  if (const auto all_pools = info["Hugetlb"]) return *all_pools;
  // Older kernels state only the pool of the default page size.
  return info["HugePages_Total"].value_or(0) * info["Hugepagesize"].value_or(0);
}

Count file_cache_bytes(const KernelCounters& info) {
  if (const auto active = info["Active(file)"]) return *active + info["Inactive(file)"].value_or(0);
  // Shared memory counts as cached, but cannot be dropped.
  const Count cached = info["Cached"].value_or(0) + info["Buffers"].value_or(0);
  const Count shared = info["Shmem"].value_or(0);
  return cached - std::min(cached, shared);
}

}  // namespace

KernelCounters::KernelCounters(std::string_view text) {
  for (const auto line : split(text, "\n")) {
    const auto fields = words(line, " \t\r:");
    if (fields.size() < 2) continue;
    const auto value = parse_number<Count>(fields[1]);
    if (!value) continue;
    const Count unit = fields.back() == "kB" ? 1024 : 1;
    values_.emplace(fields[0], *value * unit);
  }
}

MaybeCount KernelCounters::operator[](std::string_view name) const {
  const auto found = values_.find(name);
  if (found == values_.end()) return std::nullopt;
  return found->second;
}

MemoryReading parse_meminfo(std::string_view text) {
  const KernelCounters info(text);
  MemoryReading reading{.swap_total = info["SwapTotal"], .swap_free = info["SwapFree"]};
  const Count huge = huge_page_bytes(info);
  const Count total = info["MemTotal"].value_or(0);
  if (total <= huge) return reading;
  reading.total = total - huge;

  // The kernel has already taken huge pages out of the free figures.
  reading.free = info["MemAvailable"];
  const auto unused = info["MemFree"];
  if (!reading.free && unused) {
    reading.free = *unused + file_cache_bytes(info) + info["SReclaimable"].value_or(0);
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
