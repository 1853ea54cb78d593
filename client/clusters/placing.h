// Sends a new job to the best of several clusters, once. copies.h has the rules.
#pragma once

#include "client/clusters/choice_lock.h"
#include "client/clusters/copies.h"
#include "client/clusters/offers.h"

namespace besd {

struct Placed {
  ClusterJob job;
  bool is_repeat = false;  // The key gave an earlier job.
};

class Placer {
 public:
  Placer(Clusters& clusters, ClusterList candidates, SubmitOptions options);

  std::vector<Offer> compare() const { return collect_offers(candidates_, enquiry()); }
  // Says which cluster was chosen, and why. Throws if none takes the job.
  Placed place();
  std::string jsdl_for(const ClientSettings& site) const;
  const Inputs& inputs() const { return inputs_; }

 private:
  Enquiry enquiry() const;
  std::string plain_jsdl_for(const ClientSettings& site) const;
  OutgoingJob outgoing_for(const Cluster& cluster, const std::string& moved_from) const;
  void repeat_at(Cluster& cluster) const;
  void pass_over(Cluster& cluster, const std::string& why);
  std::vector<Offer> offers_under_lock();
  std::optional<ClusterJob> try_offer(const Offer& offer, const std::string& moved_from);
  ClusterJob send_to_best(const std::string& moved_from);
  std::optional<Placed> settle_key(std::optional<ClusterJob>& ready);
  Placed resume(const std::vector<Copy>& copies);
  static const Copy& last_of_moves(const std::vector<Copy>& copies);
  void require_all_answered() const;
  ClusterJob see_accepted(ClusterJob job);

  Clusters& clusters_;
  const ClusterList candidates_;
  const SubmitOptions options_;
  const Inputs inputs_;
  const SubmitKey key_;
  ClusterList untried_;
  ChoiceLock lock_;
  const Cluster* plain_cluster_ = nullptr;  // The one that has the job, if it is not besd.
};

}  // namespace besd
