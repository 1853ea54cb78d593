// What this site settles about a valid job before it is stored. Each throws a Refusal.
#pragma once

#include "dynattrs/model/node_query.h"
#include "service/core/service/settings.h"
#include "service/model/activity/caller.h"
#include "service/model/placement/site.h"

namespace besd {

// A JSDL UserName is honoured only if the caller maps to it.
std::string choose_account(const Caller& caller, const JobSpec& spec);
// Looks up the application and the parallel launcher, so that a later change of settings cannot alter the
// job.
void resolve_programs(JobSpec& spec, const ServiceSettings& settings);
void refuse_if_it_can_never_fit(const JobSpec& spec, const Snapshot& snapshot, const SiteRules& rules);

}  // namespace besd
