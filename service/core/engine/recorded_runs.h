// Keeps each run in the totals exactly once, whether the service saw it, the accounting told of it, or both.
// The times, the sizes and the payer are the accounting's. What the service measured itself stays.
#pragma once

#include "service/core/engine/executor.h"
#include "service/core/store/store.h"

namespace besd {

// The runs that have the record's id and account, in order.
std::vector<StoredRun> runs_like(const StoreReader& store, const RecordedRun& record);
// `activity` is the record's job, if that is listed. Writes nothing if nothing is new.
void save_recorded_run(StoreWriter& store, const RecordedRun& record, std::vector<StoredRun> like,
                       const std::optional<Activity>& activity);

}  // namespace besd
