// The files of the state folder that logins depend on, as a backup holds them.
#pragma once

#include "common/text.h"
#include "service/core/store/backup.h"

namespace besd {

// Staging passwords are left out on purpose.
Strings login_file_names();

// Users, certificates and tokens that have changed since the backup stay as they are, so that no revocation
// is undone. The rest comes from the backup. If this is interrupted, a second call finishes it.
void put_back_logins(const Path& state, const SavedState& saved);

}  // namespace besd
