// What a preview has in common with a submit.
#pragma once

#include "service/core/service/service_parts.h"

namespace besd {

// Completes the job's description, and gives its activity. Throws a Refusal if the job cannot be taken.
Activity admit_submission(const ServiceParts& parts, const Caller& caller, Submission& submission,
                          Strings& ignored);

}  // namespace besd
