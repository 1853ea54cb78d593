// The parts of a filter's answer that come from the history. Each function throws a Refusal if the history
// cannot be read.
#pragma once

#include "service/core/service/service_parts.h"

namespace besd {

// For a filter with At. The nodes' activities come from the store, and only if the answer will show them.
PastNodes past_nodes(const ServiceParts& parts, const Filter& filter, const StoreReader& store);
// For a filter with History, once the answer has its nodes.
void add_cluster_history(const ServiceParts& parts, const Filter& filter, FilterAnswer& answer);
void add_histories(const ServiceParts& parts, const Filter& filter, FilterAnswer& answer);

}  // namespace besd
