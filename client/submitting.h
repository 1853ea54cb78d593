// What a rerun has in common with a submit.
#pragma once

#include "client/commands.h"

namespace besd {

// The job's options, with the name under which its standard input is sent.
JobOptions options_with_input(const SubmitOptions& options);
// Replaces Slurm's ids with the service's own.
void use_own_ids(RemoteService& service, JobOptions& job);
// Sends the job and its files, prints its id, and gives the exit code.
int submit_and_print(RemoteService& service, const GlobalOptions& global, const SubmitOptions& options);

}  // namespace besd
