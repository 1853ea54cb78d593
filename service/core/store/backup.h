// A backup is a copy of the store with three more tables: when it was taken, the service's keys and users,
// and which jobs folders its unfinished jobs were in. So a backup also works if simply put in the store's
// place. Either way, StoreWriter::finish_restore makes the backup safe to use when besd next opens the store.
#pragma once

#include <map>

#include "common/clock.h"
#include "common/files.h"

namespace besd {

// Contents, by name.
using SavedFiles = std::map<std::string, std::string>;

struct SavedState {
  Time taken;
  SavedFiles files;  // Empty if the backup is from the first release.
};

// The backup is whole or absent. The service may be running.
void write_backup(const Path& store, const SavedFiles& files, const Path& backup);

// The replaced store's activities that the backup lacks.
struct NewerActivities {
  std::int64_t kept = 0;
  std::int64_t forgotten = 0;
};

struct RestoreCounts {
  std::int64_t unaccounted_for = 0;  // Unfinished activities of which the replaced store has no later news.
  std::optional<NewerActivities> newer;  // Nothing if the replaced store cannot be read.
};

// Readies a copy of a backup to replace the store, which may be missing or damaged.
RestoreCounts prepare_restore(const Path& copy, const Path& store);
// Of a copy that has been readied.
SavedState saved_state_in(const Path& copy);

}  // namespace besd
