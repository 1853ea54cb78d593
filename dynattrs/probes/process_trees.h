// This probe measures the descendants of a process, for jobs that have no control group.
#pragma once

#include <map>
#include <set>

#include "common/files.h"
#include "common/process_stat.h"
#include "dynattrs/model/job_sample.h"

namespace besd {

// The machine's processes, less the kernel's own threads.
class ProcessTable {
 public:
  explicit ProcessTable(const Path& root) : proc_(root / "proc") {}

  void read();
  const std::map<pid_t, ProcessStat>& processes() const { return processes_; }
  std::vector<pid_t> descendants_of(pid_t top) const;
  bool has_children(pid_t pid) const { return children_.contains(pid); }
  // Empty if the process's file cannot be read.
  std::string file_of(pid_t pid, std::string_view name) const;

 private:
  const Path proc_;
  std::map<pid_t, ProcessStat> processes_;
  std::multimap<pid_t, pid_t> children_;
  // A large node has thousands, which are read only once. The inode differs if the id is given out again.
  std::map<pid_t, ino_t> kernel_threads_;
};

struct TreeReading {
  ProcessorTime new_time;  // Since the reading before. The first reading has all so far.
  std::uint64_t private_bytes = 0;
  // For shared and mapped bytes, the most that one process has, since a sum would count each page many times.
  std::uint64_t shared_bytes = 0;
  std::uint64_t mapped_file_bytes = 0;
  bool has_unread_memory = false;
  std::vector<pid_t> members;
};

// Follows what runs under one process. That process is a daemon, so only what the daemon has reaped counts.
// When a child is reaped, the child's whole time arrives in the parent's count at once. What we had already
// seen of the child is owed, and is taken off whatever arrives that way, so no time counts twice.
class ProcessTree {
 public:
  TreeReading read(const ProcessTable& table, pid_t top);

 private:
  struct Member {
    std::uint64_t start_tick = 0;
    ProcessorTime own;
    ProcessorTime reaped;
  };

  std::map<pid_t, Member> members_;
  ProcessorTime owed_;
};

}  // namespace besd
