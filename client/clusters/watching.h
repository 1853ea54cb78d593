// Follows jobs at several clusters at once, wherever they move.
#pragma once

#include "client/clusters/moving.h"
#include "client/follower.h"

namespace besd {

class Watch {
 public:
  // Without a mover, jobs are only followed to where others move them.
  Watch(Clusters& clusters, std::optional<Mover> mover) : clusters_(clusters), mover_(std::move(mover)) {}

  // A cluster that does not answer is left out, unless it is the only one.
  void add(const std::vector<ClusterJob>& jobs);
  // Takes what news comes before the deadline, and moves what can start sooner elsewhere.
  void step(SteadyTime deadline = SteadyTime::max());

  void discard_copies_of(const ClusterJob& job) { mover_.value().discard_copies_of(job); }

  // Less those at clusters that have been left out.
  std::vector<std::pair<ClusterJob, Activity>> jobs() const;
  // Whether some jobs have yet to be heard of.
  bool awaits_first_news() const;
  const ClusterList& left_out() const { return left_out_; }

 private:
  struct Watched {
    Cluster* cluster = nullptr;
    Follower follower;
    // By their ids. A job that has moved here comes with what it left behind.
    std::map<std::string, std::optional<Activity>> to_add;
    std::optional<SteadyTime> failing_since;
  };

  Watched& watched_at(Cluster* cluster);
  void take_news(Count seconds, bool is_patient);
  void note_failure(Watched& watched, bool is_patient);
  void follow_moved_jobs();
  void move_waiting_jobs(SteadyTime deadline);
  void replace(const ClusterJob& job, const Activity& left, const ClusterJob& successor);

  Clusters& clusters_;
  std::optional<Mover> mover_;
  std::vector<Watched> watched_;
  ClusterList left_out_;
  const SteadyTime began_ = steady_now();
  SteadyTime next_move_ = began_;
  size_t move_turn_ = 0;
  bool has_move_to_complete_ = false;
};

}  // namespace besd
