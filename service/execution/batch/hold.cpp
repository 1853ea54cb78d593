#include "service/execution/batch/hold.h"

namespace besd {

namespace {

constexpr int most_resends = 3;

}  // namespace

Hold::Hold(bool is_held, bool may_be_unsent, bool awaits_release)
    : is_held_(is_held),
      awaits_release_(awaits_release && !is_held),
      resends_left_(is_held && may_be_unsent ? most_resends : 0) {}

void Hold::take_order(bool held) {
  is_held_ = held;
  needs_confirming_ = held;
  resends_left_ = most_resends;
  // A release may have reached the scheduler since the last listing.
  if (held) forget_copies();
}

void Hold::order_before_submit(bool held) {
  take_order(held);
  if (!held) resends_left_ = 0;
}

void Hold::order(bool held, bool is_in_limited_array) {
  take_order(held);
  if (held || !is_in_limited_array) return;
  awaits_release_ = true;
  resends_left_ = 0;
}

void Hold::forget_copies() {
  awaits_release_ = false;
  has_turn_ = false;
  is_listed_as_held_ = false;
}

void Hold::note_live_copy(const ListedJob& copy) {
  if (copy.held_by_user) return;
  awaits_release_ = false;
  has_turn_ = false;
}

std::optional<Adjustment> Hold::agree_with(const ListedJob& copy) {
  const bool is_as_ordered = is_held_ ? copy.is_held : !copy.held_by_user;
  if (is_as_ordered || resends_left_ == 0) {
    resends_left_ = 0;
    is_held_ = copy.held_by_user && !awaits_release_;
    return std::nullopt;
  }
  --resends_left_;
  return is_held_ ? Adjustment::hold : Adjustment::release;
}

}  // namespace besd
