// The sums over all nodes of a frame. The sums are stored beside the frame, so that a chart of the cluster
// need not unpack any node. The sums are JSON, so metrics may be added.
#pragma once

#include "dynattrs/model/view.h"

namespace besd {

// While the scheduler does not answer, the scheduler's last news is left out.
std::string stored_sums_of(const Snapshot& nodes, SteadyTime now, bool knows_allocations);
Totals totals_in_sums(const std::string& stored);

}  // namespace besd
