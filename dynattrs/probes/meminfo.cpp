#include "dynattrs/probes/meminfo.h"

namespace besd {

KernelCounters::KernelCounters(std::string_view text) {
  for (const auto line : split(text, "\n")) {
    const auto fields = words(line, " \t\r:");
    const auto value = fields.size() > 1 ? parse_number<Count>(fields[1]) : std::nullopt;
    if (value) values_.emplace(fields[0], *value * (fields.back() == "kB" ? 1024 : 1));
  }
}

MaybeCount KernelCounters::operator[](std::string_view name) const {
  const auto found = values_.find(name);
  return found != values_.end() ? MaybeCount(found->second) : std::nullopt;
}

MemoryReading parse_meminfo(std::string_view text) {
  const KernelCounters info(text);
  MemoryReading reading{.swap_total = info["SwapTotal"], .swap_free = info["SwapFree"]};
  const Count huge =
      info["Hugetlb"].value_or(info["HugePages_Total"].value_or(0) * info["Hugepagesize"].value_or(0));
  const Count total = info["MemTotal"].value_or(0);
  if (total <= huge) return reading;
  reading.total = total - huge;

  // The kernel has already taken huge pages out of the free figures.
  reading.free = info["MemAvailable"];
  if (const auto unused = info["MemFree"]; unused && !reading.free) {
    const Count cached = info["Cached"].value_or(0) + info["Buffers"].value_or(0);
    const auto active = info["Active(file)"];
    const Count file_cache = active ? *active + info["Inactive(file)"].value_or(0)
                                    : cached - std::min(cached, info["Shmem"].value_or(0));
    reading.free = *unused + file_cache + info["SReclaimable"].value_or(0);
    reading.source = MemorySource::estimate;
  }
  if (reading.free) reading.free = std::min(*reading.free, total - huge);
  return reading;
}

}  // namespace besd
