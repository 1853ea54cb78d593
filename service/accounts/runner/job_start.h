// What a job on this machine is given as it starts. On a cluster, the job's batch script does the same.
#pragma once

#include "service/accounts/runner/operations.h"

namespace besd {

// In the child of a shepherd. Returns only by throwing.
void become_job(const Json& request, const RequestedJob& job);

}  // namespace besd
