// What /proc/PID/stat says of a process. Anyone may read the file, unless /proc is mounted with hidepid.
#pragma once

#include <sys/types.h>

#include "common/clock.h"

namespace besd {

struct ProcessStat {
  std::string name;
  pid_t parent = 0;
  bool is_kernel_thread = false;
  std::uint64_t start_tick = 0;  // With the pid, unique among all processes since the boot.
  std::uint64_t resident_bytes = 0;
  Duration user_time{};
  Duration system_time{};
  // Of the descendants that have been waited for. A child's whole time arrives here at once.
  Duration reaped_user_time{};
  Duration reaped_system_time{};
};

// Nothing if the text is cut short, as when the process has just gone.
std::optional<ProcessStat> parse_process_stat(std::string_view text);

}  // namespace besd
