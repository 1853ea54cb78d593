// The weekly digests: one for each user who ran a job, and one for the operator.
#pragma once

#include "service/core/notices/wording.h"
#include "service/core/service/service_parts.h"

namespace besd {

// The last whole week, from Monday to Monday on this machine's clock.
Period last_week(Time now);
// Nothing for a week without jobs.
std::vector<Notice> digests_for(const ServiceParts& parts, const Wording& wording, Period week);

}  // namespace besd
