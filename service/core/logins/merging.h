// Bringing two histories of the logins together, as a restore must. No revocation that either side knows of
// is undone, and each side's new logins are kept.
#pragma once

#include <functional>

#include "common/text.h"
#include "service/core/store/backup.h"

namespace besd {

// The plain files in which versions 1.0 and 1.1 kept the logins.
Strings plain_login_files();

// The bytes of logins.db at one moment, for a backup.
std::string snapshot_of_logins(const Path& state);
// Throws if the files hold a snapshot that is damaged, or is from a newer besd.
void require_sound_logins(const SavedFiles& files);

// When the named plain file was last known to be up to date.
using WrittenAt = std::function<Time(const std::string& name)>;
// Adds saved logins to the state folder's logins, in one transaction that may be repeated. The files are
// either a snapshot under the name logins.db, or plain files. True if a login changed.
bool merge_logins(const Path& state, const SavedFiles& files, const WrittenAt& written_at);

}  // namespace besd
