// The rules that every job must meet, whichever protocol brought the job and whichever site runs it. A
// protocol's reader judges only its own syntax. What depends on the site is in core/service/admission.h.
#pragma once

#include "service/model/activity/findings.h"
#include "service/model/activity/job_spec.h"

namespace besd {

constexpr Count longest_wall_seconds = 1'000'000'000;

void validate_job(const JobSpec& spec, Findings& findings);
void validate_changes(const JobChanges& changes, Findings& findings);
// The part of validate_job that a question about where a job fits needs too.
void validate_needs(const Requirements& needs, Findings& findings);

}  // namespace besd
