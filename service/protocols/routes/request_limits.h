// Bounds on what one request may hold, which the protocols' readers enforce.
#pragma once

#include <cstdint>

#include "service/formats/sbatch/option_rules.h"

namespace besd {

struct RequestLimits {
  std::int64_t description_bytes = 0;  // Of the JSDL that a job in JSON comes to. Equal to limits.body_bytes.
  std::int64_t nesting = 64;
  std::int64_t vector_length = 10'000;
  std::int64_t filter_terms = 500;
  std::int64_t clock_skew_seconds = 300;
  OptionRules options;
};

}  // namespace besd
