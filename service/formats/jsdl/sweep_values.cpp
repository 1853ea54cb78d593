#include "service/formats/jsdl/sweep_values.h"

#include <algorithm>

#include "common/failure.h"

namespace besd {

namespace {

constexpr std::int64_t largest_in_a_loop = 1'000'000'000'000'000'000;

struct Decimal {
  std::int64_t digits = 0;
  int places = 0;  // Negative for zeros at the end.

  static Decimal parse(std::string_view text) {
    const std::string spelt = lower(text.starts_with('+') ? text.substr(1) : text);
    const auto halves = split(spelt, "e");
    const auto parts = split(halves[0], ".");
    const std::string fraction(parts.size() > 1 ? parts[1] : "");
    const auto digits = parse_number<std::int64_t>(std::string(parts[0]) + fraction);
    const auto exponent = halves.size() > 1 ? parse_number<std::int8_t>(replace_all(halves[1], "+", "")) : 0;
    if (!digits || !exponent || halves.size() > 2 || parts.size() > 2)
      fail("{} is not a number of up to 18 digits", in_quotes(text));
    return {*digits, static_cast<int>(fraction.size()) - *exponent};
  }

  std::int64_t in_units_of(int smallest_place) const {
    std::int64_t units = digits;
    const auto is_within = [&](std::int64_t bound) { return units >= -bound && units <= bound; };
    int place = places;
    for (; place < smallest_place && is_within(largest_in_a_loop / 10); ++place) units *= 10;
    if (place < smallest_place || !is_within(largest_in_a_loop)) fail("its numbers need more than 18 digits");
    return units;
  }
};

}  // namespace

SweepValues::SweepValues(XmlElement function) {
  if (function.name() == "LoopInteger" || function.name() == "LoopDouble") {
    read_loop(function);
  } else if (function.name() == "Values") {
    listed_ = function.children();
    size_ = listed_.size();
    if (!std::ranges::all_of(listed_, [](XmlElement value) { return value.name() == "Value"; }))
      fail("it may hold only Value");
  } else {
    fail("the functions are Values, LoopInteger and LoopDouble");
  }
  if (size_ == 0) fail("it gives no value");
}

void SweepValues::read_loop(XmlElement function) {
  is_whole_ = function.name() == "LoopInteger";
  std::vector<Decimal> numbers;  // Start, end and step, and then the exceptions.
  for (const std::string name : {"start", "end", "step"}) {
    const auto text = function.attribute(name);
    if (!text && (name != "step" || !is_whole_)) fail("it needs the attribute {}", name);
    numbers.push_back(Decimal::parse(text.value_or("1")));
  }
  for (const XmlElement exception : function.children()) {
    if (exception.name() != "Exception") fail("it may hold only Exception");
    numbers.push_back(Decimal::parse(exception.trimmed_text()));
  }
  places_ = std::max(0, std::ranges::max(numbers, {}, &Decimal::places).places);
  if (is_whole_ && places_ > 0) fail("its numbers must be whole");

  start_ = numbers[0].in_units_of(places_);
  step_ = numbers[2].in_units_of(places_);
  const std::int64_t distance = numbers[1].in_units_of(places_) - start_;
  if (step_ == 0) fail("its step must not be 0");
  if (distance != 0 && (distance < 0) != (step_ < 0)) fail("its step leads away from its end");
  const std::int64_t last_step = distance / step_;
  for (size_t i = 3; i < numbers.size(); ++i) {
    const std::int64_t away = numbers[i].in_units_of(places_) - start_;
    if (away % step_ == 0 && away / step_ >= 0 && away / step_ <= last_step) skipped_.push_back(away / step_);
  }
  std::ranges::sort(skipped_);
  skipped_.erase(std::ranges::unique(skipped_).begin(), skipped_.end());
  size_ = last_step + 1 - skipped_.size();
}

std::string SweepValues::text(Count position) const {
  if (!listed_.empty()) return listed_.at(position).text();
  Count steps = position;
  for (const Count skipped : skipped_) {
    if (skipped > steps) break;
    ++steps;
  }
  const std::int64_t value = start_ + static_cast<std::int64_t>(steps) * step_;
  if (is_whole_) return std::to_string(value);

  std::string digits = fmt::format("{:0{}}", std::abs(value), places_ + 1);
  digits.insert(digits.size() - places_, ".");
  digits.erase(digits.find_last_not_of('0') + 1);
  return fmt::format("{}{}{}", value < 0 ? "-" : "", digits, digits.ends_with('.') ? "0" : "");
}

}  // namespace besd
