// Moves a waiting job to a cluster that can start it now. copies.h has the rules.
#pragma once

#include <set>

#include "client/clusters/copies.h"
#include "client/clusters/offers.h"

namespace besd {

class Mover {
 public:
  // `is_submitter` says that this shell has the variables that the jobs were submitted with.
  Mover(ClusterList candidates, bool is_submitter)
      : candidates_(std::move(candidates)), is_submitter_(is_submitter) {}

  // Whether the job is worth a try, now or later.
  bool may_move(const ClusterJob& job, const Activity& activity) const;
  // Gives the job's new place, if it has moved. What keeps a job from moving is said once.
  std::optional<ClusterJob> try_to_move(const ClusterJob& job);

 private:
  std::optional<ClusterJob> move_if_sooner(const ClusterJob& job, const ExportedJob& exported);
  std::optional<ClusterJob> make_copy(const ClusterJob& job, const ExportedJob& exported, Cluster& target);
  void say_once(const std::string& message);

  const ClusterList candidates_;
  const bool is_submitter_;
  std::set<std::string> staying_;  // By the jobs' names.
  std::set<std::pair<std::string, const Cluster*>> refused_;
  std::set<std::string> said_;
};

}  // namespace besd
