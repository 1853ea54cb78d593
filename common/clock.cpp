#include "common/clock.h"

#include <fmt/format.h>

#include "common/text.h"

namespace besd {

namespace {

// The numbers in text that has exactly the pattern's shape, where 0 stands for a digit.
std::optional<std::array<int, 6>> numbers_in(std::string_view text, std::string_view pattern) {
  if (text.size() != pattern.size()) return std::nullopt;
  std::array<int, 6> numbers{};
  size_t count = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    if (pattern[i] == '0' && text[i] >= '0' && text[i] <= '9') {
      numbers.at(count) = numbers.at(count) * 10 + (text[i] - '0');
    } else if (pattern[i] == text[i]) {
      ++count;
    } else {
      return std::nullopt;
    }
  }
  return numbers;
}

std::optional<Duration> zone_offset(std::string_view zone) {
  if (zone.empty() || zone == "Z") return 0ms;
  const auto parts = numbers_in(zone.substr(1), "00:00");
  if (!parts || (zone[0] != '+' && zone[0] != '-')) return std::nullopt;
  const std::chrono::hours hours(parts->at(0));
  const std::chrono::minutes minutes(parts->at(1));
  if (hours > 14h || minutes > 59min) return std::nullopt;
  const Duration offset = hours + minutes;
  return zone[0] == '-' ? -offset : offset;
}

}  // namespace

Time current_time() { return std::chrono::floor<Duration>(std::chrono::system_clock::now()); }

// A long list has many thousands, so the digits are put in place by hand.
void append_time(std::string& text, Time time) {
  using namespace std::chrono;
  const year_month_day date(floor<days>(time));
  const hh_mm_ss clock(floor<seconds>(time - floor<days>(time)));
  std::array rest = std::to_array("-00-00T00:00:00Z");
  size_t place = 1;
  for (const long number : {long{unsigned(date.month())}, long{unsigned(date.day())}, clock.hours().count(),
                            clock.minutes().count(), clock.seconds().count()}) {
    rest[place] = static_cast<char>('0' + number / 10);
    rest[place + 1] = static_cast<char>('0' + number % 10);
    place += 3;
  }
  const int year = int(date.year());
  if (year >= 1000) {
    append_number(text, year);
  } else {
    text += fmt::format("{:04}", year);
  }
  text.append(rest.data(), rest.size() - 1);
}

std::string format_time(Time time) {
  std::string text;
  text.reserve(20);
  append_time(text, time);
  return text;
}

std::optional<Time> parse_time(std::string_view text) {
  using namespace std::chrono;
  constexpr std::string_view pattern = "0000-00-00T00:00:00";
  const auto parts = numbers_in(text.substr(0, pattern.size()), pattern);
  if (!parts) return std::nullopt;
  const std::array<int, 6>& n = *parts;
  text.remove_prefix(pattern.size());
  Duration fraction = 0ms;
  if (text.starts_with('.')) {
    const size_t end = std::min(text.find_first_not_of("0123456789", 1), text.size());
    if (end == 1) return std::nullopt;
    const std::string digits = std::string(text.substr(1, end - 1)) + "00";
    fraction = Duration(parse_number<int>(digits.substr(0, 3)).value_or(0));
    text.remove_prefix(end);
  }
  const year_month_day date{year(n[0]), month(n[1]), day(n[2])};
  const auto offset = zone_offset(text);
  const bool end_of_day = n[3] == 24 && n[4] == 0 && n[5] == 0;
  if (!date.ok() || !offset || (n[3] > 23 && !end_of_day) || n[4] > 59 || n[5] > 59) return std::nullopt;
  const auto point = sys_days(date) + hours(n[3]) + minutes(n[4]) + seconds(n[5]);
  return point + fraction - *offset;
}

std::string human_duration(Duration length) {
  const std::int64_t seconds = length / 1s;
  if (seconds < 60) return fmt::format("{}s", seconds);
  if (seconds < 3600) return fmt::format("{}m{:02}s", seconds / 60, seconds % 60);
  if (seconds < 86400) return fmt::format("{}h{:02}m", seconds / 3600, seconds / 60 % 60);
  return fmt::format("{}d{:02}h", seconds / 86400, seconds / 3600 % 24);
}

}  // namespace besd
