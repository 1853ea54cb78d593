#include "dynattrs/probes/cgroup.h"

#include <algorithm>

#include "dynattrs/model/hostlist.h"
#include "dynattrs/probes/meminfo.h"
#include "dynattrs/probes/sysfs.h"

namespace besd {

namespace {

void tighten(MaybeCount& limit, Count value) { limit = std::min(limit.value_or(value), value); }

// Each folder from a hierarchy's top down to this process's group. In a container only the top may exist.
std::vector<Path> groups_of_this_process(const Path& root) {
  std::vector<Path> folders;
  const std::string memberships = try_read_file(root / "proc/self/cgroup").value_or("0::/");
  for (const auto line : lines(memberships)) {
    const auto fields = split(line, ":");
    if (fields.size() < 3) continue;
    folders.push_back(root / "sys/fs/cgroup" / fields[1]);
    for (const auto step : words(line.substr(fields[0].size() + fields[1].size() + 2), "/"))
      folders.push_back(folders.back() / step);
  }
  return folders;
}

void read_memory_limit(const Path& group, const char* limit_file, const char* usage_file,
                       const char* cache_key, CgroupLimits& limits) {
  const auto limit = read_count(group / limit_file);
  constexpr Count unlimited_in_version_1 = Count{1} << 60;
  if (!limit || *limit >= unlimited_in_version_1) return;
  tighten(limits.memory_bytes, *limit);
  if (const auto usage = read_count(group / usage_file)) {
    const Count cache = KernelCounters(read_value(group / "memory.stat"))[cache_key].value_or(0);
    tighten(limits.memory_free_bytes, *limit - std::min(*limit, *usage - std::min(*usage, cache)));
  }
}

void read_processor_limits(const Path& group, CgroupLimits& limits) {
  const std::string quota =
      unless_empty(read_value(group / "cpu.max"))
          .value_or(read_value(group / "cpu.cfs_quota_us") + " " + read_value(group / "cpu.cfs_period_us"));
  if (const auto fields = words(quota); fields.size() == 2) {
    const auto time = parse_number<Count>(fields[0]);
    const auto period = parse_number<Count>(fields[1]);
    if (time && period && *period > 0) tighten(limits.processor_quota, (*time + *period - 1) / *period);
  }
  for (const char* file : {"cpuset.cpus", "cpuset.cpus.effective", "cpuset.effective_cpus"}) {
    const std::string list = read_value(group / file);
    if (list.empty()) continue;
    std::set<std::uint32_t> allowed;
    for (const auto& text : expand_hostlist("[" + list + "]")) {
      const auto number = parse_number<std::uint32_t>(text);
      if (number && (!limits.processors || limits.processors->contains(*number))) allowed.insert(*number);
    }
    if (!allowed.empty()) limits.processors = std::move(allowed);
  }
}

}  // namespace

CgroupLimits read_cgroup_limits(const Path& root) {
  CgroupLimits limits;
  for (const Path& group : groups_of_this_process(root)) {
    read_memory_limit(group, "memory.max", "memory.current", "inactive_file", limits);
    read_memory_limit(group, "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file", limits);
    read_processor_limits(group, limits);
  }
  return limits;
}

}  // namespace besd
