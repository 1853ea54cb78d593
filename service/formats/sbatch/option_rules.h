// Which of sbatch's options a site lets jobs use, by their long names.
#pragma once

#include "common/text.h"

namespace besd {

struct OptionRules {
  std::optional<Strings> allowed;  // Absent for all. Options that have job elements need no mention.
  Strings refused;
  bool has_slurm = true;  // Without Slurm, an option that besd does not carry out itself is named as ignored.
};

}  // namespace besd
