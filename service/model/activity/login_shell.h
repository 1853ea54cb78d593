// Giving a job its account's login environment.
#pragma once

#include "common/text.h"

namespace besd {

// Goes before a command, which then gets the variables, the umask and the limits that the account's profile
// sets. The profile cannot change the `kept` variables.
Strings login_command(const Strings& kept);

}  // namespace besd
