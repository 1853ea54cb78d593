#include "service/accounts/runner/process_tree.h"

#include <csignal>

#include <fmt/format.h>
#include <unistd.h>

#include "common/process_stat.h"
#include "service/accounts/runner/operations.h"

namespace besd {

namespace {

struct Process {
  pid_t pid;
  Count resident_bytes;
};

std::vector<pid_t> all_processes() {
  std::vector<pid_t> pids;
  for (const Path& entry : entries_of("/proc")) {
    if (const auto pid = parse_number<pid_t>(entry.filename().native())) pids.push_back(*pid);
  }
  return pids;
}

std::string process_file(pid_t pid, std::string_view name) {
  return try_read_file(fmt::format("/proc/{}/{}", pid, name)).value_or("");
}

std::multimap<pid_t, Process> processes_by_parent() {
  std::multimap<pid_t, Process> by_parent;
  for (const pid_t pid : all_processes()) {
    if (const auto process = parse_process_stat(process_file(pid, "stat")))
      by_parent.emplace(process->parent, Process{pid, process->resident_bytes});
  }
  return by_parent;
}

std::vector<Process> descendants() {
  std::multimap<pid_t, Process> by_parent = processes_by_parent();
  // The list starts with this process, and grows by each member's children during the walk.
  std::vector<Process> found{{getpid(), 0}};
  for (size_t next = 0; next < found.size(); ++next) {
    const pid_t parent = found[next].pid;
    const auto [first, end] = by_parent.equal_range(parent);
    for (auto child = first; child != end; ++child) found.push_back(child->second);
    // /proc is not read in one instant, so a reused id could otherwise make the walk endless.
    by_parent.erase(first, end);
  }
  found.erase(found.begin());
  return found;
}

Count proportional_memory(const Process& process) {
  const std::string summary = process_file(process.pid, "smaps_rollup");
  const size_t line = summary.find("\nPss:");
  if (line == std::string::npos) return process.resident_bytes;
  const auto fields = words(std::string_view(summary).substr(line));
  const Count kibibytes = parse_number<Count>(fields.at(1)).value_or(0);
  return kibibytes * 1024;
}

}  // namespace

void signal_descendants(int signal) {
  for (const Process& process : descendants()) kill(process.pid, signal);
}

Count memory_of_descendants(Count precise_above) {
  const std::vector<Process> processes = descendants();
  Count resident = 0;
  for (const Process& process : processes) resident += process.resident_bytes;
  if (resident <= precise_above) return resident;
  Count proportional = 0;
  for (const Process& process : processes) proportional += proportional_memory(process);
  return proportional;
}

Json kill_leftovers(const Json& request) {
  const std::string mark =
      fmt::format("{}={}{}", job_folder_variable, request.at("folder").get<std::string>(), '\0');
  // Repeats while any process is found, since a process may fork as it is being killed.
  constexpr int most_rounds = 100;
  for (int round = 0; round < most_rounds; ++round) {
    bool killed_any = false;
    for (const pid_t pid : all_processes()) {
      if (!contains(process_file(pid, "environ"), mark)) continue;
      if (kill(pid, SIGKILL) == 0) killed_any = true;
    }
    if (!killed_any) break;
  }
  return Json::object();
}

}  // namespace besd
