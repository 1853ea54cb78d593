// The commands that choose among clusters, or follow jobs at several. Each gives the exit code.
#pragma once

#include "client/commands.h"

namespace besd {

// Without --anywhere, the job goes to the cluster of the jobs that it depends on, or else to the usual one.
int submit_somewhere(const GlobalOptions& global, SubmitOptions options);
int run_somewhere(const GlobalOptions& global, SubmitOptions options);
int rerun_somewhere(const GlobalOptions& global, const std::string& named, bool only_failed,
                    SubmitOptions options);
int wait_somewhere(const GlobalOptions& global, const WaitOptions& options);

}  // namespace besd
