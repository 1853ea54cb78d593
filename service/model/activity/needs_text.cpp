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

}  // namespace

Count parse_size(std::string_view text) {
  const std::string spelling = lower(trim(text));
  std::string_view rest = spelling;
  const auto number = take_number(rest);
  rest = trim(rest);
  const size_t power = rest.empty() ? std::string_view::npos : std::string_view("bkmgtp").find(rest[0]);
  const bool known_unit = power != std::string_view::npos &&
                          (rest.size() == 1 || rest.substr(1) == "b" || rest.substr(1) == "ib");
  const double bytes =
      number && known_unit ? std::ceil(std::ldexp(*number, static_cast<int>(10 * power))) : 0;
  if (bytes < 1 || bytes > 1e18) fail("{} is not a size with a unit, such as 512M or 4G", in_quotes(text));
  return static_cast<Count>(bytes);
}

Count parse_duration(std::string_view text) {
  std::string spelling = lower(trim(text));
  if (const auto clock = split(spelling, ":"); clock.size() == 3)
    spelling = fmt::format("{}h{}m{}s", clock[0], clock[1], clock[2]);
  if (parse_number<double>(spelling)) spelling += 's';
  constexpr std::array<double, 5> seconds_in{1, 60, 3600, 86400, 604800};
  double seconds = 0;
  for (std::string_view rest = spelling; !rest.empty() && seconds >= 0;
       rest.remove_prefix(std::min<size_t>(1, rest.size()))) {
    const auto number = take_number(rest);
    const size_t unit = rest.empty() ? std::string_view::npos : std::string_view("smhdw").find(rest[0]);
    seconds = number && unit != std::string_view::npos ? seconds + *number * seconds_in.at(unit) : -1;
  }
  if (seconds <= 0 || seconds > 1e10)
    fail("{} is not a length of time, such as 90s, 10m or 1h30m", in_quotes(text));
  return static_cast<Count>(std::ceil(seconds));
}

Resource parse_resource(std::string_view text) {
  const auto parts = split(text, ":");
  if (parts.size() < 2 || parts.size() > 3 || parts[0].empty())
    fail("{} is not KIND:N or KIND:MODEL:N", in_quotes(text));
  return {std::string(parts[0]), parts.size() == 3 ? std::string(parts[1]) : "",
          positive_count(parts.back())};
}

Requirements parse_needs(std::string_view text) {
  Requirements needs;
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
      needs.partition = value;
    } else {
      needs.resources.push_back(parse_resource(item));
    }
  }
  return needs;
}

}  // namespace besd
