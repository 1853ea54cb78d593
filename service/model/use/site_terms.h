// What a site let a job ask for. A job is not blamed for a second thread or a whole node that it could not
// refuse.
#pragma once

#include "service/model/activity/activity.h"
#include "service/model/placement/site.h"

namespace besd {

// For a job that has been given these nodes in this partition. `node` is any of the nodes.
void add_site_terms(Usage& usage, const std::string& node, const std::string& partition,
                    const SiteRules& rules);

// The cores that hold the job's processors.
std::int64_t cores_of(const Usage& usage);

// The most that a job could ask for. A limit that is not known is absent.
struct Ceilings {
  MaybeCount memory_per_node;
  std::optional<Duration> time;
};
Ceilings ceilings_in(const std::string& partition, const Snapshot& nodes, const SiteRules& rules);

}  // namespace besd
