// The files of the state folder that logins depend on, as a backup holds them.
//
// A revocation leaves no trace but a missing line, so a restore must know which side is the later one. Each
// backup therefore adds a mark to users.backups, certificates.backups and tokens.backups, which are saved and
// put back with the logins. Logins that bear a backup's mark descend from it.
#pragma once

#include "common/text.h"
#include "service/core/store/backup.h"

namespace besd {

// Staging passwords are left out on purpose.
Strings login_file_names();

// Marks the state folder, and adds the marks to the files that were read from it.
void mark_logins_as_saved(const Path& state, SavedFiles& files);

// No revocation that the folder or the backup knows of is undone. The authority comes from the backup. If
// this is interrupted, a second call finishes it.
void put_back_logins(const Path& state, const SavedState& saved);

}  // namespace besd
