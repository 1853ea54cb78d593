// The hold on one job: what the job's owner has ordered, and what the scheduler has been seen to do about the
// order. An order is resent for a few polls. After those polls, the scheduler decides whether the job is
// held.
#pragma once

#include "service/execution/batch/listed.h"

namespace besd {

// A change to a waiting job in the scheduler.
enum class Adjustment { hold, release, unpin };

class Hold {
 public:
  // `may_be_unsent` says that the scheduler may have a copy which has yet to be held.
  Hold(bool is_held, bool may_be_unsent, bool awaits_release = false);

  // Whether we or the scheduler hold the job for its owner.
  bool is_held() const { return is_held_; }
  // The hold came as an order, whose sender waits to hear that the hold is in force.
  bool needs_confirming() const { return needs_confirming_; }
  // The scheduler's hold is ours to release. See batch_note::awaits_release.
  bool awaits_release() const { return awaits_release_; }

  // The owner's order, for a job that the scheduler does not have.
  void order_before_submit(bool held);
  // The owner's order, for a job that the scheduler may have. In an array with a limit, a release waits for
  // the element's turn, since other elements may have taken the job's place.
  void order(bool held, bool is_in_limited_array);
  // The job is to be submitted anew.
  void forget_copies();

  // What the last listing showed.
  void note_listing(bool are_all_copies_held) { is_listed_as_held_ = are_all_copies_held; }
  void note_live_copy(const ListedJob& copy);
  // For a copy that waits. Gives the order that must be sent again, if any.
  std::optional<Adjustment> agree_with(const ListedJob& copy);

  // These three methods are for an array with a limit.
  bool keeps_from_running() const { return is_listed_as_held_ && !has_turn_; }
  bool has_turn_for_release() const { return has_turn_; }
  void give_turn_for_release() { has_turn_ = true; }

 private:
  void take_order(bool held);

  bool is_held_;
  bool awaits_release_;
  bool needs_confirming_ = false;
  bool is_listed_as_held_ = false;
  bool has_turn_ = false;
  // How many more polls may resend the owner's hold or release. At 0 we accept the scheduler's hold state.
  int resends_left_;
};

}  // namespace besd
