// Moves a waiting job to a cluster that can start it now. copies.h has the rules.
#pragma once

#include <set>

#include "client/clusters/placing.h"

namespace besd {

class Mover {
 public:
  // With the `placer` that has submitted the job, no cluster is trusted to say what the job is.
  Mover(ClusterList candidates, const Placer* placer, SteadyTime deadline = SteadyTime::max())
      : candidates_(std::move(candidates)), placer_(placer), deadline_(deadline) {}

  // Whether the job is worth a try, now or later.
  bool may_move(const ClusterJob& job, const Activity& activity) const;
  // Gives the copy that the job has been withdrawn for, which has yet to be confirmed. What keeps a job from
  // moving is said once.
  std::optional<Copy> try_to_move(const ClusterJob& job);
  // For a job that has begun or ended where it was.
  void discard_copies_of(const ClusterJob& job);

 private:
  std::string jsdl_at(const ExportedJob& exported, const ClientSettings& site) const;
  ClusterList open_clusters(const ClusterJob& job, const ExportedJob& exported);
  Cluster* choose(const ClusterJob& job, const ExportedJob& exported, const ClusterList& clusters,
                  bool asks_scheduler);
  std::optional<ClusterJob> make_copy(const ClusterJob& job, const ExportedJob& exported,
                                      const ClusterList& clusters);
  std::optional<Copy> move_if_sooner(const ClusterJob& job, const ExportedJob& exported);
  void rest(const Cluster& cluster);
  void say_once(const std::string& message);

  const ClusterList candidates_;
  const Placer* const placer_;
  const SteadyTime deadline_;
  // The next three are by the jobs' names.
  std::set<std::string> staying_;
  std::set<std::pair<std::string, const Cluster*>> refused_;
  std::map<std::string, std::map<Cluster*, std::string>> copies_;  // The ids of unconfirmed copies.
  std::map<const Cluster*, SteadyTime> silent_until_;
  std::set<std::string> said_;
};

}  // namespace besd
