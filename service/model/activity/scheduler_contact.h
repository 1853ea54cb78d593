// How fresh the service's news from its scheduler is.
#pragma once

#include "dynattrs/model/node.h"

namespace besd {

struct SchedulerContact {
  bool reachable = false;
  std::optional<Time> polled_at;  // The last time that the scheduler answered.
  MaybeCount age_seconds;
};

}  // namespace besd
