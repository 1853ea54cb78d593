// Sets of periods, and the days, weeks and months of a time zone.
#pragma once

#include <vector>

#include "common/clock.h"
#include "common/names.h"

namespace besd {

// The parts of `whole` that none of the periods covers, in order.
std::vector<Period> holes_in(Period whole, std::vector<Period> periods);

// A time zone by its offsets from UTC, since the service and its client need not know the same names.
class Zone {
 public:
  // This machine's, for the last ten years.
  static Zone local();
  // "+01:00", or with each change: "+01:00,2026-03-29T01:00:00Z,+02:00". Empty is UTC. Throws with the cause.
  static Zone parse(std::string_view text);
  std::string text() const;

  std::chrono::sys_days day_at(Time time) const;
  Time start_of(std::chrono::sys_days day) const;

 private:
  Duration offset_at(Time time) const;

  std::vector<std::pair<Time, Duration>> offsets_{{Time::min(), 0ms}};  // Each from its time on.
};

enum class CalendarStep { day, week, month };
template <>
inline constexpr auto names_of<CalendarStep> = std::to_array<std::string_view>({"day", "week", "month"});

struct CalendarPeriod {
  std::string name;  // "2026-11" for a month. A week begins on Monday, and is named after that day.
  Period period;
};

CalendarPeriod period_around(Time time, CalendarStep step, const Zone& zone);
// The first and the last are cut to `whole`.
std::vector<CalendarPeriod> cut_into(Period whole, CalendarStep step, const Zone& zone);

}  // namespace besd
