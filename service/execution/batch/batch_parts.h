// What a tracker and its pollers work with. Tests replace the first three parts.
#pragma once

#include "service/execution/batch/dispatcher.h"
#include "service/execution/batch/scheduler_status.h"
#include "service/execution/batch/settings.h"
#include "service/execution/folders/mount_watch.h"

namespace besd {

struct BatchParts {
  const Clock& clock;
  const BatchDriver& driver;
  Dispatcher& dispatcher;
  SchedulerStatus& status;
  const BatchSettings& settings;
  MountWatch* mounts = nullptr;  // Null in the simulation.
};

}  // namespace besd
