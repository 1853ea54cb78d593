// What a job that has asked for retries gets for its next attempt.
#pragma once

#include "service/model/use/site_terms.h"

namespace besd {

struct RetryPlan {
  std::optional<JobChanges> changes;  // Absent if another attempt would fail in the same way.
  std::string remark;                 // What the next attempt gets, or why there is none.
};

// Whether the failure is the cluster's or a limit's, and not the program's own.
bool may_be_retried(const Reason& failure);
// Doubles the memory or the time that ran out, up to the ceilings of the job's partition.
RetryPlan plan_retry(const Activity& failed, const JobSpec& spec, const Ceilings& ceilings);

}  // namespace besd
