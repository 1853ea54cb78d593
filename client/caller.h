// What a job takes from the shell that bes is called from, as a job would under sbatch.
#pragma once

#include "client/commands.h"

namespace besd {

// For a new job. Adds the options that SBATCH_* variables stand for, and says whether the job runs here.
void add_callers_options(SubmitOptions& options, bool is_on_cluster);
// The besd:Caller that the job needs. Empty if it needs none. Throws if this shell cannot stand for the one
// that the job asks for.
std::string caller_for(const std::string& job, bool may_run_here);

}  // namespace besd
