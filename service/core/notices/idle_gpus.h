// Warns of, and then cancels, the jobs whose GPUs stay idle, if the site has asked for that.
//
// A job is cancelled only once its warning has really gone out, and only if every one of its nodes has shown
// idle GPUs in every round since well before. Any silence, doubt or restart begins the count again.
#pragma once

#include "service/core/notices/wording.h"
#include "service/core/service/service_parts.h"

namespace besd {

struct IdleGpuFindings {
  std::vector<Notice> notices;
  std::map<ActivityId, std::string> to_cancel;  // With each job's reason.
};

// Changes nothing.
IdleGpuFindings find_idle_gpus(const ServiceParts& parts, const Wording& wording, const Outbox& outbox,
                               Time now);

}  // namespace besd
