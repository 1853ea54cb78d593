// Joins what a scheduler lists apart: nodes, partitions and reservations. These functions are pure.
#pragma once

#include "service/execution/batch/listed.h"

namespace besd {

// Notes on each node what is reserved, and whether any of the node's partitions starts jobs.
void mark_what_is_not_free(SiteListing& listing);

SiteRules rules_of(const SiteListing& listing, const SchedulerConfig& config,
                   EntitlementsByAccount entitlements);

}  // namespace besd
