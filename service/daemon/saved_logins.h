// The files of the state folder that logins depend on: in a backup, in a restore, and in an upgrade.
#pragma once

#include "common/text.h"
#include "service/core/store/backup.h"

namespace besd {

// The keys, the certificates and the administrator's password. Staging passwords are left out on purpose.
Strings key_file_names();

// Whether an older besd has left its logins in plain files.
bool has_plain_login_files(const Path& state);
// Takes the logins from the plain files into logins.db, and moves the files to the folder "logins-1.1". No
// service may be running.
void upgrade_logins(const Path& state);

// No revocation that the folder or the backup knows of is undone. The authority comes from the backup. If a
// call is interrupted, a second call finishes the work.
void put_back_logins(const Path& state, const SavedState& saved);

}  // namespace besd
