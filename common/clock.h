#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace besd {

// Milliseconds since 1970, UTC.
using Time = std::int64_t;
constexpr Time one_second = 1000;

Time current_time();
// "2026-12-25T11:00:05Z", to the second.
std::string format_time(Time time);
// An xsd:dateTime. No zone means UTC. An impossible date is nothing.
std::optional<Time> parse_time(std::string_view text);
// "3h05m": the two largest units.
std::string human_duration(std::int64_t seconds);

}  // namespace besd
