// Two clocks. The wall clock dates what is stored or shown, and can be stepped either way.
// The steady clock measures every wait, deadline and age, and means nothing after a restart.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace besd {

using namespace std::chrono_literals;

using Duration = std::chrono::milliseconds;
using Time = std::chrono::sys_time<Duration>;
using SteadyTime = std::chrono::steady_clock::time_point;

// From `since` up to `until`.
struct Period {
  Time since;
  Time until;

  Duration length() const { return until - since; }
  bool operator==(const Period&) const = default;
};

Time current_time();
inline SteadyTime steady_now() { return std::chrono::steady_clock::now(); }

// The machine's clocks, for the parts whose tests replace them.
class Clock {
 public:
  virtual ~Clock() = default;
  virtual Time wall() const { return current_time(); }
  virtual SteadyTime steady() const { return steady_now(); }
};

// The stored form of a time is milliseconds since 1970, UTC.
constexpr std::int64_t to_milliseconds(Time time) { return time.time_since_epoch().count(); }
constexpr Time from_milliseconds(std::int64_t count) { return Time(Duration(count)); }
inline Time from_unix_seconds(std::int64_t count) { return Time(std::chrono::seconds(count)); }

template <class Number>
constexpr Duration from_seconds(Number seconds) {
  return std::chrono::duration_cast<Duration>(std::chrono::duration<Number>(seconds));
}

constexpr double in_seconds(Duration length) { return std::chrono::duration<double>(length).count(); }

// "2026-12-25T11:00:05Z", to the second.
std::string format_time(Time time);
void append_time(std::string& text, Time time);
// An xsd:dateTime. No zone means UTC. An impossible date is nothing.
std::optional<Time> parse_time(std::string_view text);
// "3h05m": the two largest units.
std::string human_duration(Duration length);

}  // namespace besd
