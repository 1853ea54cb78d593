// Ids such as "17@north", and finding where such a job is now.
#pragma once

#include "client/clusters/clusters.h"

namespace besd {

struct ClusterJob {
  Cluster* cluster = nullptr;
  std::string id;

  std::string name() const { return id + "@" + cluster->name(); }
  bool operator==(const ClusterJob&) const = default;
};

// The id and the profile. Nothing unless the text has the form of an id with its cluster.
std::optional<std::pair<std::string, std::string>> split_cluster_id(const std::string& text);
bool names_a_cluster(const Strings& ids);
// An id without a cluster is of the profile that the command would use anyway. Throws if there is none.
std::vector<ClusterJob> jobs_named(Clusters& clusters, const GlobalOptions& global, const Strings& ids);

bool is_successor(const Activity& left, const Activity& copy);
[[noreturn]] void refuse_successor(const std::string& job);
// Where a job has gone. Nothing if it has not moved, or if we have no profile for that cluster.
std::optional<ClusterJob> next_place(Clusters& clusters, const Activity& left);
// Gives each job the place that it has moved to, and says so. This changes nothing at any service. A job
// whose first cluster does not answer stays as it is.
void follow_moves(Clusters& clusters, std::vector<ClusterJob>& jobs);

// In the order in which the clusters first come.
std::vector<std::pair<Cluster*, Strings>> by_cluster(const std::vector<ClusterJob>& jobs);

}  // namespace besd
