// The variables that sbatch reads, and the variables that --export passes on.
#pragma once

#include "service/formats/sbatch/sbatch_options.h"
#include "service/model/activity/findings.h"
#include "service/model/activity/job_spec.h"

namespace besd {

// The option that a variable such as SBATCH_PARTITION stands for. Nothing if sbatch does not read the
// variable, or if its value switches the option off.
std::optional<SbatchOption> option_of_variable(std::string_view name, const std::string& value);
bool is_read_by_sbatch(std::string_view variable);

// What the last --export says.
struct Exports {
  bool is_given = false;
  bool takes_all = true;
  Strings names;
  Variables assigned;
};
Exports exports_in(const SbatchOptions& options);
// For a job that has yet to be settled. Whatever cannot be read is passed over.
Exports exports_of(const JobSpec& unsettled);

// A part of settle_options().
void settle_exports(const Exports& exports, JobSpec& spec, bool has_slurm, Findings& findings);

}  // namespace besd
