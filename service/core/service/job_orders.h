// Whether a cancel, a hold or a release can take effect. Once a scheduler has the job, besd can only ask the
// scheduler, and only as the job's account.
#pragma once

#include "service/core/service/service_parts.h"

namespace besd {

enum class JobOrder { cancel, hold, release };

// What was found before the order is committed, by the ids that the request names.
struct OrderReview {
  std::map<ActivityId, Refusal> refusals;
  // The jobs whose hold or release the back end must confirm: the activity itself, or an array's elements.
  std::map<ActivityId, std::vector<ActivityId>> to_confirm;
};

// May wait for the launcher. An activity that is unknown, or is not the caller's, is left to the engine.
OrderReview review_order(const ServiceParts& parts, const Caller& caller, JobOrder order,
                         const std::vector<ActivityId>& ids);

// Whether the back end has done what a hold or a release asks for, or the job has stopped waiting.
bool is_settled(const Backend& backend, JobOrder order, const Activity& job);
// For a job that is not settled when the client must be answered.
Refusal refusal_of_unsettled(const Backend& backend, JobOrder order, const Activity& job);

}  // namespace besd
