// A profile can hold its site's own names for a job's partition, project and quality of service.
#pragma once

#include "service/formats/options/job_options.h"
#include "service/formats/sbatch/sbatch_options.h"
#include "service/model/activity/moves.h"

namespace besd {

// The command line outranks the profile, and the profile outranks a script or a JSDL file.
JobOptions with_site_names(JobOptions job, const SiteNames& names, bool is_for_besd = true);
// Says each directive of the job's script that one of the names will override.
void say_overridden_directives(const JobOptions& job, const SiteNames& names);
// The options that stand for sbatch's own.
SbatchOptions sbatch_options_of(const JobOptions& job);

}  // namespace besd
