#include "service/accounts/runner/process_tree.h"

#include <csignal>

#include <fmt/core.h>
#include <unistd.h>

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

std::vector<Process> descendants() {
  std::multimap<pid_t, Process> by_parent;
  for (const pid_t pid : all_processes()) {
    const std::string status = process_file(pid, "stat");
    // The program's name, in parentheses, can hold anything.
    const auto fields = words(std::string_view(status).substr(status.rfind(')') + 1));
    constexpr size_t parent = 1;
    constexpr size_t resident_pages = 21;
    if (fields.size() <= resident_pages) continue;
    by_parent.emplace(parse_number<pid_t>(fields[parent]).value_or(0),
                      Process{pid, parse_number<Count>(fields[resident_pages]).value_or(0) * getpagesize()});
  }
  std::vector<Process> found{{getpid(), 0}};
  for (size_t next = 0; next < found.size(); ++next) {
    const pid_t parent = found[next].pid;
    while (auto child = by_parent.extract(parent)) found.push_back(child.mapped());
  }
  found.erase(found.begin());
  return found;
}

Count proportional_memory(const Process& process) {
  const std::string summary = process_file(process.pid, "smaps_rollup");
  const size_t line = summary.find("\nPss:");
  if (line == std::string::npos) return process.resident_bytes;
  return parse_number<Count>(words(std::string_view(summary).substr(line)).at(1)).value_or(0) * 1024;
}

}  // namespace

void signal_descendants(int signal) {
  for (const Process& process : descendants()) kill(process.pid, signal);
}

Count memory_of_descendants(Count precise_above) {
  const std::vector<Process> processes = descendants();
  Count sum = 0;
  for (const Process& process : processes) sum += process.resident_bytes;
  if (sum <= precise_above) return sum;
  sum = 0;
  for (const Process& process : processes) sum += proportional_memory(process);
  return sum;
}

Json kill_leftovers(const Json& request) {
  const std::string mark =
      fmt::format("{}={}{}", job_folder_variable, request.at("folder").get<std::string>(), '\0');
  // Again while any is found, since one may fork as it is being killed.
  bool found = true;
  for (int round = 0; found && round < 100; ++round) {
    found = false;
    for (const pid_t pid : all_processes()) {
      if (contains(process_file(pid, "environ"), mark) && kill(pid, SIGKILL) == 0) found = true;
    }
  }
  return Json::object();
}

}  // namespace besd
