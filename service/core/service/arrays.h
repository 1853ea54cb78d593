// The two ways into an array: indexes for one description, and a sweep, whose jobs each have their own
// description.
#pragma once

#include "service/core/service/service_parts.h"

namespace besd {

// Gives no elements for an ordinary job. For an array, also completes the description, which has been
// admitted. The elements are counted before any is made, and each job of a sweep is checked as any other job.
// Throws a Refusal.
std::vector<ArrayElement> make_elements(const ServiceParts& parts, const Caller& caller,
                                        const Activity& array, Submission& submission, Strings& ignored);
// For a job that is to mend an array. If the array cannot take its results, it becomes a plain rerun.
void check_mending(const ServiceParts& parts, const Caller& caller, const Activity& rerun, JobSpec& spec,
                   Strings& ignored);
Count size_of_row(const Variables& row);
// Each element has its own copy of the name, the project and the partitions. Throws a Refusal if those are
// too long.
void require_small_elements(const Activity& array, Count count);

}  // namespace besd
