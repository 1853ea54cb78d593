// The earlier jobs that a new job waits for, or takes files from.
#pragma once

#include "service/core/service/service_parts.h"

namespace besd {

// Drops repeats, and says where each earlier job's files are. Throws a Refusal if the caller may not read one
// of those jobs, or if the new job could not get all of its inputs.
void resolve_relations(const ServiceParts& parts, const Caller& caller, JobSpec& spec);

}  // namespace besd
