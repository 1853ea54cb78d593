// Bringing two histories of the logins together, as a restore must. No revocation that either side knows of
// is undone, and each side's new logins are kept.
#pragma once

#include "common/text.h"
#include "service/core/store/backup.h"

namespace besd {

// The plain files in which versions 1.0 and 1.1 kept the logins.
Strings plain_login_files();

// The bytes of logins.db at one moment, for a backup.
std::string snapshot_of_logins(const Path& state);
// Adds saved logins to the state folder's, in one transaction that may be repeated. The files are either a
// snapshot under the name logins.db, or plain files as they were at `as_of`. True if a login changed.
bool merge_logins(const Path& state, const SavedFiles& files, Time as_of);

}  // namespace besd
