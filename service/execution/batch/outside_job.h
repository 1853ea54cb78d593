// A job that went straight to the scheduler, as the engine is told of it.
#pragma once

#include "service/core/engine/executor.h"
#include "service/execution/batch/listed.h"

namespace besd {

// Before the row's event is applied.
Activity outside_activity(const ListedJob& row);
OutsideArray outside_array(const ListedJob& row);
FoundTag tag_of(const ListedJob& row);

}  // namespace besd
