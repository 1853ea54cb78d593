// What a rerun, and a job that may go anywhere, have in common with a submit.
#pragma once

#include "client/commands.h"

namespace besd {

// The job's options, with the name under which its standard input is sent.
JobOptions options_with_input(const SubmitOptions& options);
// Replaces Slurm's ids with the service's own.
void use_own_ids(RemoteService& service, JobOptions& job);
// Sends the job and its files, prints its id, and gives the exit code.
int submit_and_print(RemoteService& service, const GlobalOptions& global, const SubmitOptions& options);

// With the site's own names, and what the job takes from this shell.
SubmitOptions options_for_site(SubmitOptions options, const ClientSettings& site, bool is_on_cluster);
// The JSDL. Each of `data` is "NAME=ID".
std::string job_text(const SubmitOptions& options, const Strings& data);
void note_likely_slips(const SubmitOptions& options);
// Gives the exit code.
int print_id(const RemoteService& service, const std::string& id, bool is_repeat, bool json);
// What bes run does once the job has ended. Gives the exit code.
int finish_run(RemoteService& service, const std::string& id, const Activity& ended,
               const SubmitOptions& options, bool json);

}  // namespace besd
