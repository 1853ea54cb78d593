#include "dynattrs/probes/job_cgroups.h"

#include <algorithm>

#include <sys/stat.h>

#include "dynattrs/probes/sysfs.h"

namespace besd {

namespace {

constexpr Duration homes_kept_for = 1min;
// Slurm's home is two levels down, and deeper only in a container.
constexpr int usual_home_depth = 2;
constexpr int greatest_home_depth = 8;

// "job_17" gives "17". From 26.05 a folder is named by the job's SLUID: "s" and 13 base-32 characters.
std::string job_in_folder_name(std::string_view name) {
  if (name.starts_with("job_") && parse_number<Count>(name.substr(4))) return std::string(name.substr(4));
  const bool is_sluid = name.size() == 14 && name[0] == 's' &&
                        name.find_first_not_of("0123456789ABCDEFGHJKMNPQRSTVWXYZ", 1) == std::string::npos;
  return is_sluid ? std::string(name) : "";
}

std::optional<uid_t> owner_of(const Path& folder) {
  struct stat status{};
  if (stat(folder.c_str(), &status) != 0) return std::nullopt;
  return status.st_uid;
}

// Slurm may remove a job's group with each step, and make it again. The new group has another inode.
std::uint32_t inode_of(const Path& folder) {
  struct stat status{};
  return stat(folder.c_str(), &status) == 0 ? static_cast<std::uint32_t>(status.st_ino) : 0;
}

void add_processes_in(const Path& group, const std::string& job, std::map<pid_t, std::string>& jobs) {
  const std::string members = read_value(group / "cgroup.procs");
  for (const auto member : words(members)) jobs[parse_number<pid_t>(member).value_or(0)] = job;
  for (const FolderEntry& below : folders_in(group)) add_processes_in(group / below.name, job, jobs);
}

// Version 1 has a level for each user above the jobs.
std::vector<Path> folders_below_users(const Path& home) {
  std::vector<Path> folders;
  for (const FolderEntry& entry : folders_in(home)) {
    if (!entry.name.starts_with("uid_")) {
      folders.push_back(home / entry.name);
      continue;
    }
    for (const FolderEntry& below : folders_in(home / entry.name))
      folders.push_back(home / entry.name / below.name);
  }
  return folders;
}

MaybeCount memory_without_cache(const Path& job, std::string_view private_key, std::string_view shared_key) {
  const std::string statistics = read_value(job / "memory.stat");
  const MaybeCount private_bytes = counter_in(statistics, private_key);
  if (!private_bytes) return std::nullopt;
  return *private_bytes + counter_in(statistics, shared_key).value_or(0);
}

ProcessorTime split_time(Count total_milliseconds, Count system_milliseconds) {
  const Count system = std::min(total_milliseconds, system_milliseconds);
  return {Duration(total_milliseconds - system), Duration(system)};
}

std::optional<ProcessorTime> version_2_time(const Path& job) {
  const std::string statistics = read_value(job / "cpu.stat");
  const MaybeCount microseconds = counter_in(statistics, "usage_usec");
  if (!microseconds) return std::nullopt;
  return split_time(*microseconds / 1000, counter_in(statistics, "system_usec").value_or(0) / 1000);
}

std::optional<ProcessorTime> version_1_time(const Path& job) {
  const MaybeCount nanoseconds = read_count(job / "cpuacct.usage");
  if (!nanoseconds) return std::nullopt;
  // This file counts in hundredths of a second.
  const Count system_ticks = counter_in(read_value(job / "cpuacct.stat"), "system").value_or(0);
  return split_time(*nanoseconds / 1'000'000, system_ticks * 10);
}

}  // namespace

std::map<std::string, JobSample> JobCgroups::read() {
  find_homes();
  jobs_by_folder_.clear();
  jobs_by_process_.reset();
  std::map<std::string, JobSample> jobs;
  for (const Home& home : homes_) {
    for (const Path& folder : folders_below_users(home.folder)) {
      const std::string name = job_in_folder_name(folder.filename().native());
      if (name.empty()) continue;
      jobs_by_folder_[folder] = name;
      JobSample& job = jobs[name];
      job.job = name;
      job.counts_from_start = true;
      if (home.kind != Home::version_1_memory) job.counter_id = inode_of(folder);
      if (home.kind == Home::version_1_processors) {
        job.processor_time = version_1_time(folder);
      } else if (home.kind == Home::version_1_memory) {
        job.memory_bytes = memory_without_cache(folder, "total_rss", "total_shmem");
        job.peak_memory_with_cache_bytes = read_count(folder / "memory.max_usage_in_bytes");
      } else {
        job.processor_time = version_2_time(folder);
        job.memory_bytes = memory_without_cache(folder, "anon", "shmem");
        job.peak_memory_with_cache_bytes = read_count(folder / "memory.peak");
      }
    }
  }
  return jobs;
}

std::string JobCgroups::job_of(pid_t process) const {
  const std::string memberships = read_value(root_ / "proc" / std::to_string(process) / "cgroup");
  if (memberships.empty()) return job_that_lists(process);
  for (const auto line : lines(memberships)) {
    // A line is "id:controllers:/path", and the path starts at the top of its hierarchy.
    const std::string_view group = line.substr(std::min(line.find(":/"), line.size() - 1) + 1);
    std::string path;
    for (const auto step : words(group, "/")) {
      path.append("/").append(step);
      if (job_in_folder_name(step).empty()) continue;
      for (const auto& [folder, job] : jobs_by_folder_) {
        if (folder.ends_with(path)) return job;
      }
    }
  }
  return "";
}

// For a process that hidepid hides. This reads every group of every job.
std::string JobCgroups::job_that_lists(pid_t process) const {
  if (!jobs_by_process_) {
    jobs_by_process_.emplace();
    for (const auto& [folder, job] : jobs_by_folder_) add_processes_in(folder, job, *jobs_by_process_);
  }
  const auto found = jobs_by_process_->find(process);
  return found != jobs_by_process_->end() ? found->second : "";
}

void JobCgroups::find_homes() {
  const bool is_due = steady_now() >= next_search_;
  if (!is_due && !homes_.empty()) return;
  homes_.clear();
  search(top_, usual_home_depth);
  if (is_due) {
    next_search_ = steady_now() + homes_kept_for;
    if (homes_.empty()) search(top_, greatest_home_depth);
  }
  // Slurm's name for this node need not be ours, so the others' homes go only if we see our own.
  if (std::ranges::count(homes_, node_, &Home::node) > 0)
    std::erase_if(homes_, [this](const Home& home) { return !home.node.empty() && home.node != node_; });
}

void JobCgroups::search(const Path& folder, int depth) {
  for (const FolderEntry& entry : folders_in(folder)) {
    const Path below = folder / entry.name;
    if (auto home = home_at(below)) {
      homes_.push_back(std::move(*home));
    } else if (depth > 1 && entry.name != "user.slice") {
      search(below, depth - 1);
    }
  }
}

std::optional<JobCgroups::Home> JobCgroups::home_at(const Path& folder) const {
  constexpr std::string_view scope = "slurmstepd.scope";
  const std::string name = folder.filename();
  if (!contains(name, "slurm")) return std::nullopt;
  // Users can make groups of their own, and name them as they like.
  const auto owner = owner_of(folder);
  if (owner != slurmd_uid_ && owner != owner_of(top_)) return std::nullopt;

  if (name == scope) return Home{folder, Home::version_2};
  if (name.ends_with("_" + std::string(scope)))
    return Home{folder, Home::version_2, name.substr(0, name.size() - scope.size() - 1)};
  if (name != "slurm" && !name.starts_with("slurm_")) return std::nullopt;
  const std::string node = name == "slurm" ? "" : name.substr(name.find('_') + 1);
  const std::string controllers = *folder.lexically_relative(top_).begin();
  if (contains(controllers, "cpuacct")) return Home{folder, Home::version_1_processors, node};
  if (contains(controllers, "memory")) return Home{folder, Home::version_1_memory, node};
  return std::nullopt;
}

}  // namespace besd
