// The part of "besd check" that finds the settings of a site's Slurm which would stop jobs.
#pragma once

#include <functional>

#include "service/daemon/settings.h"

namespace besd {

// A check says what was found to be in order, or throws with the problem and the cure.
using Check = std::function<std::string()>;

// Throws if Slurm does not answer. A job is tried, without being submitted, as each of the accounts.
std::vector<Check> slurm_checks(const Settings& settings, const Strings& accounts);
// The account that Slurm runs as.
std::string slurm_account(const Settings& settings);

}  // namespace besd
