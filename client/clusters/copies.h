// A job can have a copy at several clusters, all with one submit key, and at most one of them ever runs.
//
// - A copy is submitted unconfirmed, and cannot start until it is confirmed.
// - A first copy is confirmed only if, after it was made, every cluster has said that it has no other.
//   A key that bes has drawn at random needs no such question.
// - Any later copy is confirmed only once the copy before it has been withdrawn in its favour. A withdrawal
//   succeeds only before the job has begun, and names one successor for good.
//
// Every step can be repeated, so any command can complete what another has begun.
#pragma once

#include "client/clusters/locating.h"
#include "client/inputs.h"

namespace besd {

// Not a runtime_error, so that nothing takes it for a refusal.
struct OutOfTime : std::exception {};

struct Copy {
  ClusterJob job;
  Activity activity;

  bool awaits_confirmation() const { return activity.unconfirmed && !activity.has_ended(); }
};

// At each cluster that answers, the earliest first. A service that is not besd has none.
std::vector<Copy> find_copies(const ClusterList& clusters, const std::string& key,
                              Round::Patience patience = {});

struct OutgoingJob {
  std::string jsdl;  // With its besd:Caller.
  SubmitKey key;
  std::string moved_from;
};
// Makes an unconfirmed copy, or finds the one that the key has made. If this throws Unreachable, a copy may
// have been made, which can never run.
Submitted submit_copy(Cluster& cluster, const OutgoingJob& job, const Inputs& inputs);
// Sends the inputs that the copy lacks. Another command may be sending the same.
void upload_to_copy(Cluster& cluster, const OutgoingJob& job, const Submitted& copy, const Inputs& inputs);
// Leaves a copy alone if it has been confirmed. A copy that cannot be reached expires by itself.
void discard_copy(const ClusterJob& copy);
// False if the copy has ended.
bool confirm_copy(const ClusterJob& copy);
// Withdraws `from` in favour of `copy`, which the caller then confirms. If `from` stays or has gone
// elsewhere, the copy is discarded, and the result says why. Throws Unreachable or OutOfTime if the outcome
// is not known.
Item<Copy> withdraw_for(const ClusterJob& from, const ClusterJob& copy,
                        SteadyTime deadline = SteadyTime::max());
// Both steps. Throws unless the copy has taken over.
void hand_over(const ClusterJob& from, const ClusterJob& copy);
Activity summary_of(const ClusterJob& job);

}  // namespace besd
