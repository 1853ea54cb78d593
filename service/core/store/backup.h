// A backup is a copy of the store with three more tables: when it was taken, the service's keys and users,
// and which jobs folders its unfinished jobs were in. So it also works if it is simply put in the store's
// place. Either way, StoreWriter::finish_restore makes it safe to use when besd next opens it.
#pragma once

#include <map>

#include "common/files.h"

namespace besd {

// Contents, by name.
using SavedFiles = std::map<std::string, std::string>;

// The backup is whole or absent. The service may be running.
void write_backup(const Path& store, const SavedFiles& files, const Path& backup);

// Readies a copy of a backup to replace the store, which may be missing or damaged. Gives the files that it
// holds: none if it is from the first release.
SavedFiles prepare_restore(const Path& copy, const Path& store);

}  // namespace besd
