// What "besd check" finds about the ways to log in: issued certificates, signing policies, tokens, MUNGE and
// single sign-on.
#pragma once

#include "service/daemon/check_slurm.h"

namespace besd {

std::vector<Check> login_checks(const Settings& settings);
// What an operator should know, but need not mend.
Strings login_warnings(const Settings& settings);

}  // namespace besd
