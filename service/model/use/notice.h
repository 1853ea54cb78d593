// What the service tells people of its own accord.
#pragma once

#include "service/model/activity/activity.h"

namespace besd {

enum class NoticeEvent { wasting, ended, expiring, digest };
template <>
inline constexpr auto names_of<NoticeEvent> =
    std::to_array<std::string_view>({"wasting", "ended", "expiring", "digest"});

// One mail, or one call of the site's program. Users' text in it has no control characters.
struct NoticeMessage {
  NoticeEvent event = NoticeEvent::wasting;
  std::string user;
  std::string subject;
  std::string text;
  std::vector<ActivityId> activities;
  bool is_over_limit = false;  // It waits, since the user has had enough for one day.
};

}  // namespace besd
