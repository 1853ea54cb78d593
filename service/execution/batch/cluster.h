// The scheduler's nodes as last polled, plus the jobs that we have steered to those nodes since. Cluster is
// the one writer of allocations in the node cache, and lives on the tracker's thread.
#pragma once

#include "dynattrs/cache/node_cache.h"
#include "service/execution/batch/driver.h"
#include "service/model/placement/rank.h"

namespace besd {

// Throws a Refusal if the job names only other clusters.
void require_own_cluster(const JobSpec& spec, const SchedulerConfig& config);

class Cluster {
 public:
  explicit Cluster(NodeCache& cache) : cache_(cache) {}

  void update(std::vector<ListedNode> nodes,
              const std::map<std::string, std::vector<ActivityId>>& activities_by_node);
  bool is_known() const { return updated_at_.has_value(); }
  bool has_failed_prolog(const std::string& hostlist) const;
  // Names a running activity on its nodes, until the next update.
  void add_activity(ActivityId id, const std::string& hostlist);

  // Chooses how to ask for the job. If the placement names a node, the job is counted there at once. Throws a
  // Refusal if the job can certainly never run.
  Placement place(const Job& job, const SiteRules& rules, Policy policy, const Clock& clock);
  // Takes effect with the next update, which has the scheduler's own count if the job has started.
  void release(ActivityId id) { steered_.erase(id); }

 private:
  struct Steered {
    std::string node;
    Requirements needs;
  };

  bool is_feature(const std::string& trait, const Nodes& nodes) const;
  std::string steer(const Job& job, const Requirements& needs, const Nodes& nodes, const SiteRules& rules,
                    Policy policy, const Clock& clock);
  void publish(const ListedNode& node);

  NodeCache& cache_;
  std::map<std::string, ListedNode> nodes_;
  std::optional<SteadyTime> updated_at_;
  std::map<ActivityId, Steered> steered_;
};

}  // namespace besd
