// A job's use over its whole run, in a bounded space. The points have equal steps, and when the series is
// full, neighbouring points are merged. A step with no measurement stays empty.
#pragma once

#include <array>
#include <vector>

#include "common/clock.h"

namespace besd {

struct UseSeries {
  // Rates are merged by their mean, and memory by its peak.
  enum Column { processors, memory, gpu_utilization, gpu_memory, column_count };
  using Point = std::array<std::optional<double>, column_count>;
  // With 50,000 running jobs, twice as many points would take 100 MB.
  static constexpr size_t most_points = 128;

  // The point holds between these two times after the job's start.
  void add(Duration from, Duration to, const Point& point);
  size_t size() const;
  Duration length() const { return step * static_cast<std::int64_t>(size()); }
  Point at(size_t index) const;

  Duration step = 1s;
  std::array<std::vector<float>, column_count> columns;  // A gap is negative. An unused column is empty.
};

}  // namespace besd
