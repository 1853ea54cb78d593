#include "service/model/use/periods.h"

#include <algorithm>
#include <ctime>

#include "common/failure.h"

namespace besd {

namespace {

Duration local_offset_at(Time time) {
  const std::time_t seconds = time.time_since_epoch() / 1s;
  std::tm fields{};
  localtime_r(&seconds, &fields);
  return fields.tm_gmtoff * 1s;
}

// The first whole minute of the period that has the offset of the period's end.
Time change_of_offset_in(Period period) {
  while (period.length() > 1min) {
    const Time middle = period.since + std::chrono::floor<std::chrono::minutes>(period.length() / 2);
    (local_offset_at(middle) == local_offset_at(period.until) ? period.until : period.since) = middle;
  }
  return period.until;
}

// A URL turns a plus into a space.
Duration parse_offset(std::string_view text) {
  const std::string sign = text.starts_with('-') || text.starts_with('+') ? "" : "+";
  const auto midnight = parse_time(fmt::format("1970-01-02T00:00:00{}{}", sign, text));
  if (!midnight) fail("{} is not an offset from UTC such as +01:00", in_quotes(text));
  return Time(24h) - *midnight;
}

}  // namespace

std::vector<Period> holes_in(Period whole, std::vector<Period> periods) {
  std::ranges::sort(periods, {}, &Period::since);
  std::vector<Period> holes;
  Time next = whole.since;
  for (const Period& period : periods) {
    if (period.since >= whole.until || period.until < period.since) continue;
    if (period.since > next) holes.push_back({next, period.since});
    next = std::max(next, period.until);
  }
  if (next < whole.until) holes.push_back({next, whole.until});
  return holes;
}

Zone Zone::local() {
  constexpr std::chrono::days step(7);
  const Time end = std::chrono::floor<std::chrono::days>(current_time()) + 10 * step;
  Time time = end - 530 * step;
  Zone zone;
  zone.offsets_.front().second = local_offset_at(time);
  for (; time < end; time += step) {
    const Duration later = local_offset_at(time + step);
    if (later != zone.offsets_.back().second)
      zone.offsets_.emplace_back(change_of_offset_in({time, time + step}), later);
  }
  return zone;
}

Zone Zone::parse(std::string_view text) {
  constexpr size_t most_parts = 1000;
  Zone zone;
  const auto parts = words(text, ", ");
  if (parts.empty()) return zone;
  if (parts.size() % 2 == 0 || parts.size() > most_parts)
    fail("it must be an offset such as +01:00, and then a time and an offset for each change");
  zone.offsets_.front().second = parse_offset(parts.front());
  for (size_t part = 1; part < parts.size(); part += 2) {
    const auto time = parse_time(parts[part]);
    if (!time || *time <= zone.offsets_.back().first)
      fail("{} is not a time after the change before", in_quotes(parts[part]));
    zone.offsets_.emplace_back(*time, parse_offset(parts[part + 1]));
  }
  return zone;
}

std::string Zone::text() const {
  Strings parts;
  for (const auto& [since, offset] : offsets_) {
    if (!parts.empty()) parts.push_back(format_time(since));
    const auto minutes = std::chrono::abs(offset) / 1min;
    parts.push_back(fmt::format("{}{:02}:{:02}", offset < 0ms ? '-' : '+', minutes / 60, minutes % 60));
  }
  return join(parts, ",");
}

Duration Zone::offset_at(Time time) const {
  return std::prev(std::ranges::upper_bound(offsets_, time, {}, &std::pair<Time, Duration>::first))->second;
}

std::chrono::sys_days Zone::day_at(Time time) const {
  return std::chrono::floor<std::chrono::days>(time + offset_at(time));
}

// Where the clocks jump over midnight, the day begins with the jump.
Time Zone::start_of(std::chrono::sys_days day) const {
  const Time guess = day - offset_at(day);
  const Time start = day - offset_at(guess);
  return day_at(start) < day ? day - offset_at(start) : start;
}

CalendarPeriod period_around(Time time, CalendarStep step, const Zone& zone) {
  using namespace std::chrono;
  sys_days first = zone.day_at(time);
  sys_days next = first + days(1);
  if (step == CalendarStep::week) {
    first -= weekday(first) - Monday;
    next = first + weeks(1);
  } else if (step == CalendarStep::month) {
    const year_month_day date(first);
    first = date.year() / date.month() / 1;
    next = (date.year() / date.month() + months(1)) / 1;
  }
  const size_t name_length = std::string_view(step == CalendarStep::month ? "2026-11" : "2026-11-30").size();
  return {format_time(first).substr(0, name_length), {zone.start_of(first), zone.start_of(next)}};
}

std::vector<CalendarPeriod> cut_into(Period whole, CalendarStep step, const Zone& zone) {
  std::vector<CalendarPeriod> periods;
  for (Time since = whole.since; since < whole.until; since = periods.back().period.until) {
    CalendarPeriod next = period_around(since, step, zone);
    const Time end = next.period.until > since ? next.period.until : since + 24h;
    next.period = {since, std::min(end, whole.until)};
    periods.push_back(std::move(next));
  }
  return periods;
}

}  // namespace besd
