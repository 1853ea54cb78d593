#include "service/core/service/job_orders.h"

#include "service/accounts/runner_client/runner_client.h"

namespace besd {

namespace {

const char* verb_of(JobOrder order) {
  switch (order) {
    case JobOrder::cancel:
      return "cancel";
    case JobOrder::hold:
      return "hold";
    case JobOrder::release:
      return "release";
  }
  return "";
}

bool is_with_scheduler(const Activity& job) {
  const bool is_with_backend = job.phase == Phase::queued || job.phase == Phase::executing;
  return is_with_backend && !job.local_id.empty();
}

class OrderReviewer {
 public:
  OrderReviewer(const ServiceParts& parts, JobOrder order) : parts_(parts), order_(order) {}

  // Gives the jobs for which the back end must confirm the order. Throws a Refusal if the order would have no
  // effect, which for an array means on none of its elements.
  std::vector<ActivityId> review(const StoreReader& store, const Activity& activity) {
    std::vector<ActivityId> ids{activity.id};
    if (activity.is_array()) ids = store.unfinished_elements_of(activity.id);
    std::vector<ActivityId> to_confirm;
    std::optional<std::string> first_obstacle;
    bool has_effect = false;
    for (const ActivityId id : ids) {
      const Activity job = find_activity(store, id);
      if (order_ != JobOrder::cancel && !is_waiting(job)) continue;
      const bool needs_scheduler = is_with_scheduler(job) && !parts_.engine.is_stranded(job);
      if (needs_scheduler) require_account(activity);
      if (order_ == JobOrder::cancel) continue;
      const auto obstacle = obstacle_to_hold(job);
      if (!first_obstacle) first_obstacle = obstacle;
      if (!obstacle) has_effect = true;
      const bool may_start_first = order_ == JobOrder::hold && !obstacle && !parts_.engine.is_stranded(job);
      if (needs_scheduler || may_start_first) to_confirm.push_back(id);
    }
    if (first_obstacle && !has_effect) refuse_order(activity, *first_obstacle);
    if (order_ == JobOrder::hold && activity.is_array() && !has_effect)
      refuse_order(activity, "all of its elements have begun");
    return to_confirm;
  }

 private:
  [[noreturn]] void refuse_order(const Activity& activity, const std::string& why) const {
    throw Refusal::about(activity, Refusal::wrong_state,
                         fmt::format("cannot {} job {}: {}", verb_of(order_), activity.id, why));
  }

  // Why the hold or the release would have no effect on this job. Nothing if the order would take effect.
  std::optional<std::string> obstacle_to_hold(const Activity& job) const {
    if (order_ == JobOrder::hold && (job.steps & executes) == 0)
      return "it only moves files, and a hold stops only a program; cancel it instead";
    if (!is_with_scheduler(job)) return std::nullopt;
    if (parts_.engine.is_stranded(job)) {
      return fmt::format(
          "it belongs to the {} back end, which the service no longer uses; use that scheduler's own command "
          "on its job {}",
          job.backend, job.local_id);
    }
    if (parts_.backend.confirmed_hold_on(job) != ConfirmedHold::other) return std::nullopt;
    return fmt::format(
        "the hold on the scheduler's job {} is not its owner's, so ask an administrator to release it, or "
        "try the "
        "scheduler's own command ({})",
        job.local_id, job.reason.text);
  }

  void require_account(const Activity& activity) {
    const auto [entry, is_new] = objections_.try_emplace(activity.account);
    if (is_new) entry->second = objection_to(activity.account);
    if (!entry->second) return;
    refuse(Refusal::not_authorized,
           "cannot {} job {}, since besd cannot act as its account ({}); use the scheduler's own command",
           verb_of(order_), activity.id, *entry->second);
  }

  std::optional<std::string> objection_to(const std::string& account) const {
    try {
      return parts_.runner.objection_to(account);
    } catch (const std::runtime_error&) {
      return std::nullopt;  // The launcher is away, and the order is passed on when the launcher is back.
    }
  }

  const ServiceParts& parts_;
  const JobOrder order_;
  std::map<std::string, std::optional<std::string>> objections_;  // By account.
};

}  // namespace

OrderReview review_order(const ServiceParts& parts, const Caller& caller, JobOrder order,
                         const std::vector<ActivityId>& ids) {
  const bool has_scheduler = parts.backend.contact().has_value();
  if (order == JobOrder::cancel && !has_scheduler) return {};
  const Action action = order == JobOrder::cancel ? Action::terminate : Action::hold;
  const auto store = parts.store.read();
  OrderReviewer reviewer(parts, order);
  OrderReview review;
  for (const ActivityId id : ids) {
    const auto activity = answer_of([&] { return parts.permitted(caller, action, *store, id); });
    if (!activity || activity->has_ended()) continue;
    try {
      review.to_confirm[id] = reviewer.review(*store, *activity);
    } catch (const Refusal& refusal) {
      review.refusals.emplace(id, refusal);
    }
  }
  return review;
}

bool is_settled(const Backend& backend, JobOrder order, const Activity& job) {
  if (!is_waiting(job)) return true;
  const ConfirmedHold hold = backend.confirmed_hold_on(job);
  if (order == JobOrder::release) return !job.held && hold == ConfirmedHold::none;
  // No back end can start a job before the job is queued.
  return job.held && (hold == ConfirmedHold::owners || job.phase != Phase::queued);
}

Refusal refusal_of_unsettled(const Backend& backend, JobOrder order, const Activity& job) {
  const bool is_still_ordered = job.held == (order == JobOrder::hold);
  if (is_still_ordered && backend.confirmed_hold_on(job) != ConfirmedHold::other) {
    return Refusal::about(
        job, Refusal::eventually,
        fmt::format("the {} of job {} is recorded, but has not taken effect yet; look again "
                    "later to see whether it is held",
                    verb_of(order), job.id));
  }
  return Refusal::about(job, Refusal::wrong_state,
                        fmt::format("the scheduler did not {} job {} ({}); ask an administrator",
                                    verb_of(order), job.id, job.reason.text));
}

}  // namespace besd
