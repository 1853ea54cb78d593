// What this site settles about a job before it is stored. Each throws a Refusal.
#pragma once

#include "service/core/service/service_parts.h"

namespace besd {

// A JSDL UserName is honoured only if the caller maps to it.
std::string choose_account(const Caller& caller, const JobSpec& spec);
// Reads its directives and options as this back end will take them. This one only adds to the findings.
void settle(const ServiceParts& parts, JobSpec& spec, Findings& findings);
// Looks up its programs, so that a later change of settings cannot alter it, and refuses what could never
// run. Whether it fits need not be asked again for a job that asks for the same as the one before.
void admit(const ServiceParts& parts, JobSpec& spec, bool is_known_to_fit = false);

}  // namespace besd
