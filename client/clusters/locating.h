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

// Whether `copy` is the job that `left` has been withdrawn for. Another machine may have other names for the
// clusters, so only the numbers are compared.
bool is_successor(const Activity& left, const Activity& copy);
// Gives each job the place that it has moved to, and says so. A move that was cut short after the job had
// been withdrawn is completed. A job at a cluster that does not answer stays as it is.
void follow_moves(Clusters& clusters, std::vector<ClusterJob>& jobs, bool says_so = true);

// In the order in which the clusters first come.
std::vector<std::pair<Cluster*, Strings>> by_cluster(const std::vector<ClusterJob>& jobs);

}  // namespace besd
