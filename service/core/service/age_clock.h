// Tells what is certainly older than some age, even if the wall clock jumps.
//
// A step forwards may be false, and so may the time for which besd was not running. Each such step is left
// out of every age until besd has run for that whole age since. By then, whatever came before the step is old
// in any case.
#pragma once

#include <vector>

#include "common/clock.h"
#include "common/files.h"

namespace besd {

class AgeClock {
 public:
  // The file carries the steps over a restart. Without the file, the time since `last_known` is the first
  // step. No age longer than `longest_age` will be asked about.
  AgeClock(const Clock& clock, Path file, std::optional<Time> last_known, Duration longest_age);

  // Whatever is dated before the cutoff is at least `age` old.
  Time cutoff(Duration age);

 private:
  struct Step {
    Duration size;
    Duration run_since;
  };

  void load();
  void save() const;
  void advance();

  const Clock& clock_;
  const Path file_;
  const Duration longest_age_;
  std::vector<Step> steps_;  // The oldest first.
  // At the last look.
  Time wall_;
  SteadyTime steady_;
  SteadyTime next_save_ = SteadyTime::min();
};

}  // namespace besd
