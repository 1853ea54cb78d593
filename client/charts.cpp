#include "client/charts.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <iostream>

#include <fmt/format.h>

namespace besd {

std::string sparkline(const Series& values, double top) {
  constexpr size_t widest = 64;
  constexpr auto blocks = std::to_array<std::string_view>({"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"});
  for (const auto& value : values) top = std::max(top, value.value_or(0));
  const size_t width = std::min(widest, values.size());
  std::string line;
  for (size_t column = 0; column < width; ++column) {
    double sum = 0;
    double known = 0;
    for (size_t i = column * values.size() / width; i < (column + 1) * values.size() / width; ++i) {
      sum += values[i].value_or(0);
      if (values[i]) ++known;
    }
    const double height = top > 0 && known > 0 ? std::clamp(sum / known / top, 0.0, 1.0) : 0;
    line += known > 0 ? blocks.at(std::lround(height * (blocks.size() - 1))) : " ";
  }
  return line;
}

void print_sparkline(std::string_view label, const Series& values, double top,
                     std::string (*as_text)(double)) {
  const auto highest = std::ranges::max_element(values);
  if (highest == values.end() || !*highest) return;
  std::cout << fmt::format("  {:<11} {}  at most {}\n", label, sparkline(values, top), as_text(**highest));
}

std::string percent_text(double fraction) { return fmt::format("{:.0f}%", 100 * fraction); }

std::string fraction_text(std::optional<double> fraction) { return fraction ? percent_text(*fraction) : ""; }

std::string decimal_text(double value) { return fmt::format("{:.2f}", value); }

}  // namespace besd
