// What has become of a backup's unfinished activities since it was taken. A restore copies their rows from
// the store that it replaces into the table backup_since, in that store's format. They are taken over when
// besd next opens the backup, which by then has been migrated.
#pragma once

#include "service/core/store/connection.h"
#include "service/core/store/store.h"

namespace besd {

// The replaced store is attached as "replaced".
void note_changes_since(Connection& backup);
void drop_changes_since(Connection& backup);
// The unfinished activities that the table says nothing about.
std::int64_t count_unaccounted_for(Connection& backup);

// Inside the writer's transaction. A waiting job that the table says nothing about is held, since it may have
// been cancelled.
void carry_over_changes(StoreWriter& store, Connection& connection);
// Stores the change, and counts it in the activity's array, if it has one.
void update_with_array(StoreWriter& store, Activity after, const Activity& before);

}  // namespace besd
