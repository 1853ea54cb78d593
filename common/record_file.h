// A record file in the state folder has one record on each line, with its fields parted by tabs.
// The besd commands change it while the service runs. Each change replaces the whole file, so a
// reader needs no lock.
#pragma once

#include <functional>

#include "common/files.h"
#include "common/text.h"

namespace besd {

using Records = std::vector<Strings>;

// None if the file is missing. Throws with the line if a record has another number of fields.
Records read_records(const Path& file, size_t fields);
// For a file that has only one writer.
void write_records(const Path& file, const Records& records);
// Under a lock, so that two commands at once do not lose a change.
void change_records(const Path& file, size_t fields, const std::function<void(Records&)>& change);

}  // namespace besd
