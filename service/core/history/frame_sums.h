// The sums over all nodes of a frame. They are stored beside it, so that a chart of the cluster need not
// unpack any node. They are JSON, so metrics may be added.
#pragma once

#include "dynattrs/model/view.h"

namespace besd {

// While the scheduler does not answer, what it last said is left out.
std::string stored_sums_of(const Snapshot& nodes, SteadyTime now, bool knows_allocations);
Totals totals_in_sums(const std::string& stored);

}  // namespace besd
