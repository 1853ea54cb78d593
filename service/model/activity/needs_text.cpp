#include "service/model/activity/needs_text.h"

#include <cmath>

#include "common/failure.h"

namespace besd {

namespace {

// Takes the leading number off the text.
std::optional<double> take_number(std::string_view& text) {
  const size_t end = std::min(text.find_first_not_of("0123456789."), text.size());
  const auto number = parse_number<double>(text.substr(0, end));
  text.remove_prefix(end);
  return number;
}

Count positive_count(std::string_view text) {
  const auto count = parse_number<std::uint32_t>(trim(text));
  if (!count || *count == 0) fail("{} is not a whole number of 1 or more", in_quotes(text));
  return *count;
}

// "k", "kb" and "kib" are all the first power of 1024.
std::optional<int> power_of_unit(std::string_view unit) {
  if (unit.empty()) return std::nullopt;
  const size_t power = std::string_view("bkmgtp").find(unit[0]);
  if (power == std::string_view::npos) return std::nullopt;
  const std::string_view suffix = unit.substr(1);
  if (!suffix.empty() && suffix != "b" && suffix != "ib") return std::nullopt;
  return static_cast<int>(power);
}

// Adds up terms such as "1h" and "30m" in "1h30m". Nothing if a term lacks its number or its unit.
std::optional<double> seconds_in_terms(std::string_view text) {
  constexpr std::string_view units = "smhdw";
  constexpr std::array<double, 5> seconds_in_unit{1, 60, 3600, 86400, 604800};
  double seconds = 0;
  while (!text.empty()) {
    const auto number = take_number(text);
    if (!number || text.empty()) return std::nullopt;
    const size_t unit = units.find(text[0]);
    if (unit == std::string_view::npos) return std::nullopt;
    text.remove_prefix(1);
    seconds += *number * seconds_in_unit.at(unit);
  }
  return seconds;
}

}  // namespace

Count parse_size(std::string_view text) {
  const std::string spelling = lower(trim(text));
  std::string_view rest = spelling;
  const auto number = take_number(rest);
  const auto power = power_of_unit(trim(rest));
  double bytes = 0;
  if (number && power) bytes = std::ceil(std::ldexp(*number, 10 * *power));
  if (bytes < 1 || bytes > 1e18) fail("{} is not a size with a unit, such as 512M or 4G", in_quotes(text));
  return static_cast<Count>(bytes);
}

MaybeCount parse_clock_time(std::string_view text) {
  const auto halves = split(trim(text), "-");
  std::vector<std::string_view> parts = split(halves.back(), ":");
  if (halves.size() > 2 || parts.size() > 3) return std::nullopt;
  std::vector<Count> units{3600, 60, 1};
  if (halves.size() == 2) {
    parts.insert(parts.begin(), halves.front());
    units.insert(units.begin(), 86400);
  } else if (parts.size() < 3) {
    units.erase(units.begin());
  }
  Count seconds = 0;
  for (size_t i = 0; i < parts.size(); ++i) {
    const auto number = parse_number<std::uint32_t>(parts[i]);
    if (!number) return std::nullopt;
    seconds += *number * units[i];
  }
  return seconds;
}

Count parse_duration(std::string_view text) {
  std::string spelling = lower(trim(text));
  const bool is_like_a_clock = spelling.find_first_of(":-") != std::string::npos;
  if (const auto clock = parse_clock_time(spelling); clock && is_like_a_clock)
    spelling = std::to_string(*clock);
  if (const auto clock = split(spelling, ":"); clock.size() == 3)
    spelling = fmt::format("{}h{}m{}s", clock[0], clock[1], clock[2]);
  if (parse_number<double>(spelling)) spelling += 's';
  const double seconds = seconds_in_terms(spelling).value_or(0);
  if (seconds <= 0 || seconds > 1e10)
    fail("{} is not a length of time, such as 90s, 10m, 1h30m or 1-00:00:00", in_quotes(text));
  return static_cast<Count>(std::ceil(seconds));
}

Count parse_time_limit(std::string_view text) {
  const bool is_bare = parse_number<double>(trim(text)) > 0.0;
  return is_bare ? parse_duration(std::string(trim(text)) + "m") : parse_duration(text);
}

Resource parse_resource(std::string_view text) {
  const auto parts = split(text, ":");
  if (parts.size() < 2 || parts.size() > 3 || parts[0].empty())
    fail("{} is not KIND:N or KIND:MODEL:N", in_quotes(text));
  Resource resource{.kind = std::string(parts[0]), .count = positive_count(parts.back())};
  if (parts.size() == 3) resource.model = parts[1];
  return resource;
}

JobSpec parse_needs(std::string_view text) {
  JobSpec spec;
  Requirements& needs = spec.needs;
  for (const auto item : words(text, ",")) {
    const std::string_view word = split(item, ":")[0];
    const std::string_view value = item.substr(std::min(word.size() + 1, item.size()));
    if (word == "cpus" || word == "cpu") {
      needs.processors = positive_count(value);
    } else if (word == "nodes") {
      needs.nodes = positive_count(value);
    } else if (word == "mem") {
      needs.memory_per_node = parse_size(value);
    } else if (word == "trait") {
      needs.traits.emplace_back(value);
    } else if (word == "partition") {
      if (!needs.partition.empty()) needs.partition += ",";
      needs.partition += value;
    } else if (word == "time") {
      spec.wall_seconds = parse_time_limit(value);
    } else {
      needs.resources.push_back(parse_resource(item));
    }
  }
  return spec;
}

}  // namespace besd
