// What this site settles about a job before it is stored. Each function throws a Refusal.
#pragma once

#include "service/core/service/service_parts.h"

namespace besd {

// A JSDL UserName is honoured only if the caller maps to that account.
std::string choose_account(const Caller& caller, const JobSpec& spec);
// A scheduler counts a dependency on a job that it does not know as met. May wait for the scheduler.
void require_known_dependencies(const ServiceParts& parts, const std::string& account, const JobSpec& spec);
// Looks up the job's programs, so that a later change of settings cannot alter the job, and refuses what
// could never run. The fit need not be checked again for a job that asks for the same as the job before.
void admit(const ServiceParts& parts, JobSpec& spec, bool is_known_to_fit = false);

}  // namespace besd
