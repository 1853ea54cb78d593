// What a site says about measuring jobs and remembering nodes.
#pragma once

#include "common/clock.h"
#include "common/files.h"

namespace besd {

constexpr Duration one_day = 24h;

struct UseSettings {
  Duration settle = 300s;
  Duration totals_kept_for = 731 * one_day;  // Zero is for ever.
  Duration imported_for = 400 * one_day;     // Zero leaves the scheduler's accounting unread.
};

struct HistorySettings {
  Path file;
  Duration step = 1min;
  Duration kept_for = 2 * one_day;
  Duration coarse_step = 15min;
  Duration coarse_kept_for = 90 * one_day;
  std::int64_t most_bytes = std::int64_t{8} << 30;
};

}  // namespace besd
