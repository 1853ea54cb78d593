// What reading and writing a job's files have in common.
#pragma once

#include "service/accounts/runner_client/runner_client.h"
#include "service/core/service/service_parts.h"

namespace besd {

struct PermittedJob {
  Activity activity;
  std::shared_ptr<const FileTerms> terms;
};

// Each function throws a Refusal.
PermittedJob permitted_job(const ServiceParts& parts, const Caller& caller, Action action, ActivityId id);
Message ask_runner(const ServiceParts& parts, const Caller& caller, const Activity& activity,
                   const Json& request, Duration deadline = 60s);

}  // namespace besd
