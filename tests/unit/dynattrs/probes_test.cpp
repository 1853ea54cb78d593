// Each way in which a node's measurements are known to go wrong.

#include <fmt/format.h>

#include "dynattrs/probes/collector.h"
#include "dynattrs/probes/gpu.h"
#include "dynattrs/probes/meminfo.h"
#include "dynattrs/probes/topology.h"
#include "dynattrs/report/report.h"
#include "tests/unit/support/unit.h"
namespace {

constexpr Count gib = Count{1} << 30;

std::string use_between(std::string_view before, std::string_view after) {
  std::string text;
  for (const ProcessorUse& use : utilization_between(parse_cpu_stat(before), parse_cpu_stat(after)))
    text += fmt::format("{}={} ", use.number, round_measure(use.utilization));
  return text;
}

struct Machine : TemporaryFolder {
  Machine() {
    write("proc/stat", "cpu 0 0 0 0\ncpu0 1 0 0 1\ncpu1 1 0 0 1\ncpu2 1 0 0 1\ncpu3 1 0 0 1\n");
    write("proc/meminfo", "MemTotal: 67108864 kB\nMemAvailable: 33554432 kB\n");
    write("proc/loadavg", "9.00 0.80 7.00 1/2 3\n");
  }
  Collected collect(bool within_cgroup) const {
    return Collector({.root = path(), .within_cgroup = within_cgroup}).collect(Time());
  }
};

}  // namespace

TEST(an_offline_processor_is_not_shown_as_idle) {
  CHECK_TEXT(use_between("cpu0 0 0 0 0\ncpu1 0 0 0 0\ncpu2 0 0 0 0\ncpu3 0 0 0 0",
                         "cpu0 1 0 0 1\ncpu1 0 0 0 1\ncpu3 1 0 0 0"),
             "0=0.5 1=0 3=1 ");
}

TEST(guest_time_is_not_counted_twice_and_iowait_is_not_busy) {
  CHECK_TEXT(use_between("cpu0 0 0 0 0 0 0 0 0 0 0", "cpu0 50 0 0 50 0 0 0 0 50 0"), "0=0.5 ");
  CHECK_TEXT(use_between("cpu0 0 0 0 0 0", "cpu0 5 0 0 5 90"), "0=0.05 ");
}

TEST(a_counter_that_falls_has_no_change_and_no_change_is_no_sample) {
  CHECK_TEXT(use_between("cpu0 10 0 0 10 99\ncpu1 5 0 0 5", "cpu0 20 0 0 20 1\ncpu1 5 0 0 5"), "0=0.5 ");
}

TEST(free_memory_is_what_a_job_could_take) {
  const MemoryReading cached =
      parse_meminfo("MemTotal: 536870912 kB\nMemFree: 23068672 kB\nMemAvailable: 521142272 kB\n");
  CHECK(cached.free == 497 * gib && cached.source == MemorySource::mem_available);
  const MemoryReading old = parse_meminfo(
      "MemTotal: 100 kB\nMemFree: 10 kB\nActive(file): 20 kB\nInactive(file): 5 kB\nSReclaimable: 1 kB\n");
  CHECK(old.free == 36U * 1024 && old.source == MemorySource::estimate);
}

TEST(huge_pages_are_subtracted_once_and_a_total_of_zero_is_unknown) {
  const MemoryReading huge = parse_meminfo(
      "MemTotal: 67108864 kB\nMemAvailable: 15728640 kB\nHugePages_Total: 48\nHugepagesize: 1048576 "
      "kB\nHugetlb: 50331648 kB\n");
  CHECK(huge.total == 16 * gib && huge.free == 15 * gib);
  const MemoryReading none = parse_meminfo("MemTotal: 0 kB\nMemAvailable: 0 kB\n");
  CHECK(!none.total && !none.free);
}

TEST(the_tightest_cgroup_limit_counts_for_besd_but_not_for_an_agent) {
  const Machine machine;
  machine.write("proc/self/cgroup", "0::/a/b\n");
  for (const auto& [file, text] : {std::pair("a/memory.max", "4294967296"),
                                   {"a/memory.current", "2147483648"},
                                   {"a/memory.stat", "inactive_file 1073741824"},
                                   {"a/b/memory.max", "max"},
                                   {"a/b/cpu.max", "max 100000"},
                                   {"a/cpuset.cpus.effective", "0-1,3"}}) {
    machine.write(Path("sys/fs/cgroup") / file, text);
  }
  const Collected inside = machine.collect(true);
  CHECK(inside.inventory.memory_bytes == 4 * gib && inside.inventory.processors == 3U);
  CHECK(inside.sample.memory_free_bytes == 3 * gib &&
        inside.sample.memory_free_source == MemorySource::cgroup);
  CHECK(machine.collect(false).inventory.memory_bytes == 64 * gib &&
        machine.collect(false).inventory.processors == 4U);
}

TEST(cgroup_version_1) {
  const Machine machine;
  machine.write("proc/self/cgroup", "4:memory:/a\n2:cpu,cpuacct:/a\n");
  for (const auto& [file, text] : {std::pair("memory/memory.limit_in_bytes", "9223372036854771712"),
                                   {"memory/a/memory.limit_in_bytes", "1073741824"},
                                   {"cpu,cpuacct/cpu.cfs_quota_us", "-1"},
                                   {"cpu,cpuacct/a/cpu.cfs_quota_us", "150000"},
                                   {"cpu,cpuacct/a/cpu.cfs_period_us", "100000"}}) {
    machine.write(Path("sys/fs/cgroup") / file, text);
  }
  CHECK(machine.collect(true).inventory.memory_bytes == gib &&
        machine.collect(true).inventory.processors == 2U);
}

TEST(a_failing_probe_costs_only_its_own_values) {
  const Machine machine;
  machine.write("proc/meminfo", "");
  std::filesystem::remove(machine.path() / "proc/stat");
  const Collected collected = machine.collect(false);
  CHECK(!collected.inventory.memory_bytes && !collected.inventory.processors &&
        collected.sample.load_average == 0.8);
}

TEST(the_speed_is_the_rated_one_and_the_link_the_fastest_real_one) {
  const Machine machine;
  machine.write("proc/cpuinfo", "cpu MHz : 1234.5\n");
  CHECK(!read_rated_speed(machine.path()));
  machine.write("proc/cpuinfo", "model name : Some CPU @ 2.40GHz\ncpu MHz : 1234.5\n");
  CHECK(read_rated_speed(machine.path()) == 2'400'000'000U);
  for (const auto& [file, text] : {std::pair("eth0/speed", "1000"),
                                   {"eth0/device", ""},
                                   {"eth1/speed", "-1"},
                                   {"eth1/device", ""},
                                   {"veth/speed", "10000"}})
    machine.write(Path("sys/class/net") / file, text);
  CHECK(read_network_speed(machine.path()) == 1'000'000'000U);
}

TEST(nvidia_unknown_values_and_mig_slices) {
  const Devices devices = parse_nvidia_smi(
      "GPU 0: NVIDIA A100-SXM4-40GB (UUID: GPU-a)\n  MIG 3g.20gb     Device  0: (UUID: MIG-1)\n  MIG 3g.20gb "
      "    Device  1: (UUID: MIG-2)\nGPU 1: Tesla T4 (UUID: GPU-b)\nGPU 2: NVIDIA H100 80GB HBM3 (UUID: "
      "GPU-c)\n",
      "GPU-a, 40960, 1, [N/A], Enabled\nGPU-b, [Insufficient Permissions], [N/A], [N/A], [N/A]\nGPU-c, "
      "81920, 1024, 22, Disabled\n");
  Strings names;
  for (const Device& device : devices) names.push_back(device.model + "=" + device.id);
  CHECK_TEXT(join(names, " "), "a100_3g.20gb=MIG-1 a100_3g.20gb=MIG-2 t4=GPU-b h100=GPU-c");
  CHECK(!devices[2].utilization && !devices[2].memory_bytes);
  CHECK(devices[3].utilization == 0.22 && devices[3].memory_bytes == 80 * gib);
}

TEST(amd_gpus_go_by_vendor_and_driver) {
  const Machine machine;
  for (const auto& [file, text] : {std::pair("card0/device/vendor", "0x1a03"),
                                   {"card0/device/class", "0x030000"},
                                   {"card1/device/vendor", "0x1002"},
                                   {"card1/device/class", "0x120000"},
                                   {"card1/device/uevent", "DRIVER=amdgpu"},
                                   {"card1/device/product_name", "AMD Instinct MI300X OAM"},
                                   {"card1/device/gpu_busy_percent", "40"},
                                   {"card1-DP-1/device/vendor", "0x1002"},
                                   {"card1-DP-1/device/uevent", "DRIVER=amdgpu"}}) {
    machine.write(Path("sys/class/drm") / file, text);
  }
  const Devices devices = read_amd_gpus(machine.path());
  CHECK(devices.size() == 1 && devices[0].model == "mi300x" && devices[0].utilization == 0.4 &&
        devices[0].variable == "ROCR_VISIBLE_DEVICES");
}

TEST(a_report_reads_back_as_it_was_written) {
  const Collected collected = Machine().collect(false);
  const std::string text = write_report({collected.inventory, collected.sample});
  CHECK_HAS(text, "\"load_average\":0.8");
  CHECK_TEXT(write_report(read_report(text)), text);
}
