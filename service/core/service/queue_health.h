// Each partition's jobs: how many run and wait, and how long those that started lately had waited.
#pragma once

#include "service/core/service/service_parts.h"

namespace besd {

// By partition. The empty name has the whole cluster's.
std::map<std::string, QueueHealth> queue_health_of(const StoreReader& store, const SiteRules& rules,
                                                   const Holdings& visible);

}  // namespace besd
