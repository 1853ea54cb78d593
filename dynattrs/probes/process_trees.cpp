#include "dynattrs/probes/process_trees.h"

#include <algorithm>

#include "dynattrs/probes/sysfs.h"

namespace besd {

namespace {

void add_memory(const ProcessTable& table, pid_t pid, TreeReading& reading) {
  const std::string status = table.file_of(pid, "status");
  const MaybeCount private_bytes = counter_in(status, "RssAnon");
  // A process that has ended has no private memory, and says so by naming no memory at all.
  if (!private_bytes && counter_in(status, "VmRSS")) reading.has_unread_memory = true;
  reading.private_bytes += private_bytes.value_or(0);
  reading.shared_bytes = std::max(reading.shared_bytes, counter_in(status, "RssShmem").value_or(0));
  reading.mapped_file_bytes = std::max(reading.mapped_file_bytes, counter_in(status, "RssFile").value_or(0));
}

}  // namespace

void ProcessTable::read() {
  processes_.clear();
  children_.clear();
  // In the order of process ids, a parent is nearly always read before its child. A child that is reaped
  // between the two readings is then missed for a round, and not counted twice.
  for (const FolderEntry& entry : folders_in(proc_)) {
    const auto pid = parse_number<pid_t>(entry.name);
    if (!pid) continue;
    const auto known = kernel_threads_.find(*pid);
    if (known != kernel_threads_.end() && known->second == entry.inode) continue;
    auto process = parse_process_stat(file_of(*pid, "stat"));
    if (!process) continue;
    if (process->is_kernel_thread) {
      // The kernel's workers come and go, so the list starts anew before the list can grow large.
      constexpr size_t most_remembered = 50'000;
      if (kernel_threads_.size() >= most_remembered) kernel_threads_.clear();
      kernel_threads_[*pid] = entry.inode;
      continue;
    }
    children_.emplace(process->parent, *pid);
    processes_.emplace(*pid, std::move(*process));
  }
}

std::vector<pid_t> ProcessTable::descendants_of(pid_t top) const {
  std::vector<pid_t> found{top};
  for (size_t next = 0; next < found.size(); ++next) {
    for (auto [child, end] = children_.equal_range(found[next]); child != end; ++child) {
      // /proc is not read in one instant, so a reused id could close a circle.
      if (child->second != top) found.push_back(child->second);
    }
  }
  found.erase(found.begin());
  return found;
}

std::string ProcessTable::file_of(pid_t pid, std::string_view name) const {
  return try_read_file(proc_ / std::to_string(pid) / name).value_or("");
}

TreeReading ProcessTree::read(const ProcessTable& table, pid_t top) {
  TreeReading reading{.members = table.descendants_of(top)};
  for (const pid_t pid : reading.members) add_memory(table, pid, reading);

  std::map<pid_t, Member> members;
  ProcessorTime newly_reaped;
  const auto follow = [&](pid_t pid) {
    const ProcessStat& process = table.processes().at(pid);
    Member member{.start_tick = process.start_tick,
                  .reaped = {process.reaped_user_time, process.reaped_system_time}};
    if (pid != top) member.own = {process.user_time, process.system_time};
    Member before;
    if (const auto known = members_.find(pid);
        known != members_.end() && known->second.start_tick == member.start_tick) {
      before = known->second;
      members_.erase(known);
    }
    reading.new_time = reading.new_time + member.own.beyond(before.own);
    newly_reaped = newly_reaped + member.reaped.beyond(before.reaped);
    members.emplace(pid, member);
  };
  follow(top);
  std::ranges::for_each(reading.members, follow);

  for (const auto& [pid, gone] : members_) owed_ = owed_ + gone.own + gone.reaped;
  reading.new_time = reading.new_time + newly_reaped.beyond(owed_);
  owed_ = owed_.beyond(newly_reaped);
  members_ = std::move(members);
  return reading;
}

}  // namespace besd
