// An array's indexes, as Slurm spells them: "1-500%20", "0,4,8-20:2".
#pragma once

#include <map>

#include "dynattrs/model/node.h"

namespace besd {

constexpr std::int64_t largest_array_index = 4'000'000'000;

class ArrayIndexes {
 public:
  // Throws with the cause. Parsing takes no longer for a large range than for a small range.
  static ArrayIndexes parse(std::string_view text);

  // An index that is named twice counts twice here.
  Count count() const;
  // In order, and each index once.
  std::vector<std::int64_t> all() const;
  // The lowest and the highest index.
  std::pair<std::int64_t, std::int64_t> bounds() const;
  Count most_at_once() const { return most_at_once_; }  // 0 is any number.

 private:
  struct Run {
    std::int64_t first;
    std::int64_t last;
    std::int64_t step;
  };

  std::vector<Run> runs_;
  Count most_at_once_ = 0;
};

// For indexes that are in order.
std::string spell_indexes(const std::vector<std::int64_t>& indexes);
// SLURM_ARRAY_TASK_COUNT, _MIN, _MAX and _STEP, as Slurm sets them.
std::map<std::string, std::string> array_variables(const std::vector<std::int64_t>& indexes);

}  // namespace besd
