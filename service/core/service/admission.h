// What this site settles about a job before it is stored. Each function throws a Refusal.
#pragma once

#include "service/core/service/service_parts.h"

namespace besd {

// A JSDL UserName is honoured only if the caller maps to that account.
std::string choose_account(const Caller& caller, const JobSpec& spec);
// Reads the job's directives and options as this back end will take them. Only adds to the findings, and
// refuses nothing.
void settle(const ServiceParts& parts, JobSpec& spec, Findings& findings);
// Looks up the job's programs, so that a later change of settings cannot alter the job, and refuses what
// could never run. The fit need not be checked again for a job that asks for the same as the job before.
void admit(const ServiceParts& parts, JobSpec& spec, bool is_known_to_fit = false);

}  // namespace besd
