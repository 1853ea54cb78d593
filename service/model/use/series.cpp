#include "service/model/use/series.h"

#include <algorithm>

namespace besd {

namespace {

constexpr float gap = -1;

// `second_part` is how much of the step the second value stands for.
float merged(size_t column, float first, float second, double second_part) {
  const bool is_peak = column == UseSeries::memory || column == UseSeries::gpu_memory;
  if (is_peak || first < 0 || second < 0) return std::max(first, second);
  return static_cast<float>(first + (second - first) * second_part);
}

void merge_neighbours(size_t column, std::vector<float>& values) {
  if (values.size() % 2 == 1) values.push_back(gap);
  for (size_t i = 0; i < values.size() / 2; ++i)
    values[i] = merged(column, values[2 * i], values[2 * i + 1], 0.5);
  values.resize(values.size() / 2);
}

}  // namespace

void UseSeries::add(Duration from, Duration to, const Point& point) {
  from = std::max(from, 0ms);
  if (to <= from) return;
  while (to > step * static_cast<std::int64_t>(most_points)) {
    for (size_t column = 0; column < column_count; ++column) merge_neighbours(column, columns.at(column));
    step *= 2;
  }
  for (auto index = from / step; step * index < to; ++index) {
    const Duration start = step * index;
    const Duration filled_to = std::min(to, start + step);
    const double new_part = in_seconds(filled_to - std::max(from, start)) / in_seconds(filled_to - start);
    for (size_t column = 0; column < column_count; ++column) {
      if (!point.at(column)) continue;
      std::vector<float>& values = columns.at(column);
      // All at once, since growing by doubling could reserve nearly twice as much.
      values.reserve(most_points);
      if (std::ssize(values) <= index) values.resize(index + 1, gap);
      values[index] = merged(column, values[index], static_cast<float>(*point.at(column)), new_part);
    }
  }
}

size_t UseSeries::size() const {
  size_t longest = 0;
  for (const auto& values : columns) longest = std::max(longest, values.size());
  return longest;
}

UseSeries::Point UseSeries::at(size_t index) const {
  Point point;
  for (size_t column = 0; column < column_count; ++column) {
    const std::vector<float>& values = columns.at(column);
    if (index < values.size() && values[index] >= 0) point.at(column) = values[index];
  }
  return point;
}

}  // namespace besd
