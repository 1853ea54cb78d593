// What a restore takes from the store that it replaces. Newer activities, and what has become of ended jobs'
// files, go straight into the backup's tables. The rows of the activities that are unfinished in the backup
// are copied into the table backup_since, in the replaced store's format. Those rows are taken over when besd
// next opens the backup, which by then has been migrated.
#pragma once

#include <set>

#include "service/core/store/backup.h"
#include "service/core/store/connection.h"
#include "service/core/store/store.h"

namespace besd {

// The highest id that the store has given out. `store` is "main" or "replaced".
ActivityId last_id_in(Connection& connection, std::string_view store);

// The replaced store is attached as "replaced", and its format is no later than the backup's format.
NewerActivities take_from_replaced(Connection& backup);
void drop_changes_since(Connection& backup);
std::set<ActivityId> ids_accounted_for(Connection& backup);
// The unfinished activities that the table backup_since says nothing about.
std::int64_t count_unaccounted_for(Connection& backup);

// Inside the writer's transaction. A waiting job that backup_since says nothing about is held, since it may
// have been cancelled.
void carry_over_changes(StoreWriter& store, Connection& connection);
// Stores the change, and counts the change in the activity's array, if any.
void update_with_array(StoreWriter& store, Activity after, const Activity& before);

}  // namespace besd
