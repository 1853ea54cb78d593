#include "dynattrs/probes/cgroup.h"

#include <algorithm>

#include "dynattrs/model/hostlist.h"
#include "dynattrs/probes/sysfs.h"

namespace besd {

namespace {

void tighten(MaybeCount& limit, Count value) { limit = std::min(limit.value_or(value), value); }

// Each folder from a hierarchy's top down to this process's group. In a container only the top may exist.
std::vector<Path> groups_of_this_process(const Path& root) {
  std::vector<Path> folders;
  const std::string memberships = try_read_file(root / "proc/self/cgroup").value_or("0::/");
  for (const auto line : lines(memberships)) {
    // A line is "id:controllers:path", and the path may itself hold colons.
    const auto fields = split(line, ":");
    if (fields.size() < 3) continue;
    const std::string_view controllers = fields[1];
    const std::string_view group_path = line.substr(fields[0].size() + controllers.size() + 2);
    Path folder = root / "sys/fs/cgroup" / controllers;
    folders.push_back(folder);
    for (const auto step : words(group_path, "/")) {
      folder /= step;
      folders.push_back(folder);
    }
  }
  return folders;
}

void read_memory_limit(const Path& group, const char* limit_file, const char* usage_file,
                       const char* cache_key, CgroupLimits& limits) {
  const auto limit = read_count(group / limit_file);
  constexpr Count unlimited_in_version_1 = Count{1} << 60;
  if (!limit || *limit >= unlimited_in_version_1) return;
  tighten(limits.memory_bytes, *limit);
  const auto usage = read_count(group / usage_file);
  if (!usage) return;
  const Count reclaimable = counter_in(read_value(group / "memory.stat"), cache_key).value_or(0);
  const Count in_use = *usage - std::min(*usage, reclaimable);
  tighten(limits.memory_free_bytes, *limit - std::min(*limit, in_use));
}

void read_processor_quota(const Path& group, CgroupLimits& limits) {
  // Version 2 has "quota period" in one file, and version 1 has a file for each.
  std::string text = read_value(group / "cpu.max");
  if (text.empty())
    text = read_value(group / "cpu.cfs_quota_us") + " " + read_value(group / "cpu.cfs_period_us");
  const auto fields = words(text);
  if (fields.size() != 2) return;
  // An unlimited quota is "max" or "-1", and neither parses.
  const auto quota = parse_number<Count>(fields[0]);
  const auto period = parse_number<Count>(fields[1]);
  if (!quota || !period || *period == 0) return;
  const Count whole_processors = (*quota + *period - 1) / *period;
  tighten(limits.processor_quota, whole_processors);
}

void read_allowed_processors(const Path& group, CgroupLimits& limits) {
  for (const char* file : {"cpuset.cpus", "cpuset.cpus.effective", "cpuset.effective_cpus"}) {
    const std::string list = read_value(group / file);
    if (list.empty()) continue;
    std::set<std::uint32_t> allowed;
    for (const auto& text : expand_hostlist("[" + list + "]")) {
      const auto number = parse_number<std::uint32_t>(text);
      if (!number) continue;
      const bool allowed_so_far = !limits.processors || limits.processors->contains(*number);
      if (allowed_so_far) allowed.insert(*number);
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
    read_processor_quota(group, limits);
    read_allowed_processors(group, limits);
  }
  return limits;
}

}  // namespace besd
