// Nodes for property tests, in which anything may be known or not.
#pragma once

#include "dynattrs/cache/node_cache.h"

namespace besd::testing {

// Each draws from RapidCheck, so it is called only within a property.
Count below(Count limit);
// One random report, listing or loss of one of a few nodes.
void change_a_node(NodeCache& cache, SteadyTime now);

}  // namespace besd::testing
