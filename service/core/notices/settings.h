// What a site says about notices, and about jobs that leave their GPUs idle.
#pragma once

#include <algorithm>

#include "common/files.h"
#include "service/model/use/notice.h"

namespace besd {

struct NoticeSettings {
  Strings sendmail;
  Strings program;
  std::string from = "besd";
  std::string domain;  // Of users' addresses.
  std::string operator_address = "root";
  std::vector<NoticeEvent> events{NoticeEvent::wasting, NoticeEvent::ended, NoticeEvent::expiring,
                                  NoticeEvent::digest};
  std::int64_t most_per_day = 10;
  Path file;

  bool is_on() const { return !sendmail.empty() || !program.empty(); }
  bool has(NoticeEvent event) const { return std::ranges::count(events, event) > 0; }
  bool sends(NoticeEvent event) const { return is_on() && has(event); }
};

struct IdleGpuSettings {
  Duration warn_after = 1h;
  std::optional<Duration> cancel_after;  // From the warning. Without it, nothing is cancelled.
  Strings exempt_users;
  Strings exempt_partitions;
};

}  // namespace besd
