// Slurm's nodes as last polled, plus the jobs that we have steered to them since.
#pragma once

#include "dynattrs/cache/node_cache.h"
#include "service/execution/slurm/batch_script.h"
#include "service/execution/slurm/slurm_output.h"
#include "service/model/placement/rank.h"

namespace besd {

class Cluster {
 public:
  explicit Cluster(NodeCache& cache) : cache_(cache) {}

  void update(std::vector<SlurmNode> nodes,
              const std::map<std::string, std::vector<ActivityId>>& activities_by_node);
  // Chooses how to ask Slurm for the job. If that names a node, the job is counted there at once.
  // `needs` is the job's, with Slurm's defaults. Throws a Refusal if it can never run.
  Steering steer(const Job& job, const Requirements& needs, Policy policy);
  // Takes effect with the next update, which has Slurm's own count if the job has started.
  void release(ActivityId id) { reservations_.erase(id); }

 private:
  void publish(const SlurmNode& node);

  NodeCache& cache_;
  std::map<std::string, SlurmNode> nodes_;
  std::map<ActivityId, std::pair<std::string, Requirements>> reservations_;
};

}  // namespace besd
