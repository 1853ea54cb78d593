// A restore takes effect at one moment, when the readied copy of the backup is named besd.db.restored. Until
// then the old state is whole. From then on, whoever locks the state folder does the rest.
#pragma once

#include "service/daemon/settings.h"

namespace besd {

// Does what is left of a restore that has taken effect, and removes the drafts of a restore that has not. The
// state folder must be locked.
void complete_restore(const Settings& settings);

}  // namespace besd
