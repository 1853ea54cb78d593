#include "dynattrs/probes/topology.h"

#include <cmath>

#include <hwloc.h>
#include <sys/utsname.h>

#include "common/failure.h"
#include "common/handle.h"
#include "dynattrs/probes/sysfs.h"

namespace besd {

namespace {

Count count_processors() {
  hwloc_topology_t made = nullptr;
  checked(hwloc_topology_init(&made), "hwloc cannot start");
  const Handle<hwloc_topology, hwloc_topology_destroy> topology(made);
  // Our own control group is not the machine; the collector applies the group's limits where they count.
  hwloc_topology_set_flags(made,
                           HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED | HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING);
  hwloc_topology_set_all_types_filter(made, HWLOC_TYPE_FILTER_KEEP_NONE);
  checked(hwloc_topology_load(made), "hwloc cannot read the topology");
  return hwloc_get_nbobjs_by_type(made, HWLOC_OBJ_PU);
}

MaybeCount read_positive_count(const Path& file) {
  const MaybeCount count = read_count(file);
  if (count == 0U) return std::nullopt;
  return count;
}

// From a line such as "model name : Intel(R) Xeon(R) CPU @ 2.20GHz".
MaybeCount speed_in_model_name(std::string_view cpuinfo) {
  constexpr std::string_view unit = "GHz";
  for (const auto line : lines(cpuinfo)) {
    if (!line.starts_with("model name") || !line.ends_with(unit)) continue;
    std::string_view speed = words(line, " @").back();
    speed.remove_suffix(unit.size());
    const auto ghz = parse_number<double>(speed);
    if (ghz && *ghz > 0 && *ghz < 1000) return std::llround(*ghz * 1e9);
  }
  return std::nullopt;
}

}  // namespace

Inventory read_topology(const Path& root) {
  utsname system{};
  uname(&system);
  std::string release = read_value(root / "proc/sys/kernel/osrelease");
  if (release.empty()) release = system.release;
  // hwloc takes another root only from the environment. There, /proc/stat alone gives the count.
  return {.architecture = system.machine,
          .os = jsdl_os(system.sysname),
          .os_version = kernel_series(release),
          .processors = root == "/" ? MaybeCount(count_processors()) : std::nullopt,
          .processor_hz = read_rated_speed(root),
          .network_bits_per_second = read_network_speed(root)};
}

MaybeCount read_rated_speed(const Path& root) {
  const Path processor = root / "sys/devices/system/cpu/cpu0";
  if (const auto khz = read_positive_count(processor / "cpufreq/base_frequency")) return *khz * 1000;
  if (const auto mhz = read_positive_count(processor / "acpi_cppc/nominal_freq")) return *mhz * 1'000'000;
  if (const auto hz = speed_in_model_name(read_value(root / "proc/cpuinfo"))) return hz;
  if (const auto khz = read_positive_count(processor / "cpufreq/cpuinfo_max_freq")) return *khz * 1000;
  return std::nullopt;
}

MaybeCount read_network_speed(const Path& root) {
  MaybeCount fastest;
  for (const Path& link : entries_of(root / "sys/class/net")) {
    std::error_code unreadable;
    const bool physical = std::filesystem::exists(link / "device", unreadable);
    const Count mbits = read_count(link / "speed").value_or(0);
    constexpr Count unknown_as_unsigned = 0xFFFFFFFF;
    const bool speed_known = mbits > 0 && mbits < unknown_as_unsigned;
    if (physical && speed_known && read_value(link / "operstate") != "down") {
      fastest = std::max(fastest.value_or(0), mbits * 1'000'000);
    }
  }
  return fastest;
}

}  // namespace besd
