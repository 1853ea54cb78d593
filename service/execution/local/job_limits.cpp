#include "service/execution/local/job_limits.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "common/failure.h"
#include "common/log.h"

namespace besd {

namespace {

constexpr std::string_view job_cgroup_prefix = "job-";
constexpr Count quota_period_microseconds = 100'000;

void write_control(const Path& file, std::string_view value) {
  const Descriptor control = open_file(file, O_WRONLY);
  checked(write(control.get(), value.data(), value.size()), "cannot write", file.native());
}

std::pair<int, int> kernel_release() {
  utsname names{};
  uname(&names);
  const auto numbers = words(names.release, ".-");
  return {parse_number<int>(numbers.at(0)).value_or(0), parse_number<int>(numbers.at(1)).value_or(0)};
}

bool is_ours(const Path& folder) {
  struct stat status{};
  return stat(folder.c_str(), &status) == 0 && status.st_uid == geteuid();
}

// systemd marks a delegated cgroup from version 251 on. Before that, only its owner shows it.
bool is_delegated(const Path& cgroup) {
  if (!is_ours(cgroup) || !std::filesystem::exists(cgroup / "cgroup.subtree_control")) return false;
  const bool is_marked = getxattr(cgroup.c_str(), "user.delegate", nullptr, 0) > 0;
  return is_marked || (geteuid() != 0 && !is_ours(cgroup.parent_path()));
}

Strings processes_in(const Path& cgroup) {
  const std::string listed = read_file(cgroup / "cgroup.procs");
  const auto ids = words(listed);
  return {ids.begin(), ids.end()};
}

// Read once, since we then move below it. Empty if we only share a cgroup with the shell that started us.
const Path& own_cgroup() {
  static const Path found = []() -> Path {
    const std::string memberships = try_read_file("/proc/self/cgroup").value_or("");
    // On version 2 alone, the file has only this line.
    constexpr std::string_view unified = "0::/";
    if (!memberships.starts_with(unified)) return {};
    Path cgroup = Path("/sys/fs/cgroup") / trim(memberships).substr(unified.size());
    if (!is_delegated(cgroup) || contains(processes_in(cgroup), std::to_string(getppid()))) return {};
    return cgroup;
  }();
  return found;
}

// A cgroup whose children have controllers may have no process of its own.
void move_processes_below(const Path& top) {
  make_folder(top / "service", 0755);
  for (const auto& process : processes_in(top)) {
    try {
      write_control(top / "service/cgroup.procs", process);
    } catch (const std::system_error& error) {
      if (error.code() != std::errc::no_such_process) throw;
    }
  }
}

void apply(const Limits& limits, const Path& cgroup) {
  if (limits.processors > 0) {
    const Count quota = limits.processors * quota_period_microseconds;
    write_control(cgroup / "cpu.max", fmt::format("{} {}", quota, quota_period_microseconds));
  }
  if (limits.memory_bytes == 0) return;
  write_control(cgroup / "memory.max", std::to_string(limits.memory_bytes));
  // The kernel then ends the whole job, and not just its largest process.
  write_control(cgroup / "memory.oom.group", "1");
  if (std::filesystem::exists(cgroup / "memory.swap.max")) write_control(cgroup / "memory.swap.max", "0");
}

}  // namespace

JobLimits::JobLimits(Path launcher_socket, Path verdict_file)
    : launcher_socket_(std::move(launcher_socket)), verdict_file_(std::move(verdict_file)) {}

void JobLimits::keep_up(const std::map<std::string, Limits>& jobs) {
  if (!has_controllers()) set_up(jobs);
  if (top_.empty()) return;
  for (const Path& cgroup : entries_of(top_)) {
    const std::string name = cgroup.filename();
    const bool is_of_ended_job =
        name.starts_with(job_cgroup_prefix) && !jobs.contains(name.substr(job_cgroup_prefix.size()));
    // The kernel refuses while any process is left.
    if (is_of_ended_job) rmdir(cgroup.c_str());
  }
}

Path JobLimits::make_cgroup(const std::string& tag, const Limits& limits) {
  if (top_.empty()) return {};
  Path cgroup = top_ / fmt::format("{}{}", job_cgroup_prefix, tag);
  make_folder(cgroup);
  // The shepherd reads what the kernel did to the job.
  checked(chmod(cgroup.c_str(), 0755), "cannot open up", cgroup.native());
  apply(limits, cgroup);
  return cgroup;
}

std::string JobLimits::objection_in(const Path& verdict_file) {
  return try_read_file(verdict_file).value_or("besd has not yet started with the local back end");
}

Path JobLimits::find_delegated() const {
  // An older one does not let a job join through our descriptor, and its systemd could not restart the unit.
  if (kernel_release() < std::pair(5, 10)) fail("that needs Linux 5.10 or later");
  if (launcher_socket_.empty()) {
    if (own_cgroup().empty())
      fail("besd was not given a cgroup of version 2; start it from a unit with Delegate=yes");
    return own_cgroup();
  }
  // bes-launcher.service leaves this link.
  std::error_code is_missing;
  Path cgroup = std::filesystem::canonical(launcher_socket_.parent_path() / "cgroup", is_missing);
  if (is_missing || !is_delegated(cgroup))
    fail("bes-launcher has not shared a cgroup of version 2, as it does under bes-launcher.service");
  return cgroup;
}

bool JobLimits::has_controllers() const {
  if (top_.empty()) return false;
  const std::string enabled = try_read_file(top_ / "cgroup.subtree_control").value_or("");
  return std::ranges::count(words(enabled), "cpu") > 0 && contains(enabled, "memory");
}

void JobLimits::set_up(const std::map<std::string, Limits>& jobs) {
  try {
    top_ = find_delegated();
    move_processes_below(top_);
    write_control(top_ / "cgroup.subtree_control", "+cpu +memory");
    for (const auto& [tag, limits] : jobs) make_cgroup(tag, limits);
    note_verdict("");
  } catch (const std::runtime_error& error) {
    top_.clear();
    note_verdict(error.what());
  }
}

void JobLimits::note_verdict(const std::string& objection) {
  if (objection == objection_) return;
  objection_ = objection;
  if (objection.empty())
    log_info("the kernel holds jobs to their memory and processors, in {}", top_.string());
  try {
    write_file_atomically(verdict_file_, objection);
  } catch (const std::system_error& error) {
    log_warning("{}", error.what());  // A full disk must not stop jobs.
  }
}

}  // namespace besd
