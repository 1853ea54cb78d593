// Terminating, holding and administering. Each request is checked here, committed by the engine, and then
// audited.
#include "service/core/service/distinct_ids.h"
#include "service/core/service/job_orders.h"
#include "service/core/service/service_parts.h"

namespace besd {

namespace {

constexpr Duration effect_awaited_for = 10s;
// While the scheduler is away, only a job that the scheduler does not have yet can be held, and such a hold
// is quick.
constexpr Duration hold_awaited_in_outage_for = 1s;

using ActivitiesReply = Reply<Answers<Activity>>;

bool is_scheduler_away(const Backend& backend) {
  const auto contact = backend.contact();
  return contact && !contact->reachable;
}

ActivitiesReply replying_for_each_item(const DistinctIds& distinct, const ActivitiesReply& reply) {
  return [distinct, reply](Answer<Answers<Activity>> answers) {
    if (!answers) return reply(std::move(answers));
    reply(distinct.for_each_item(std::move(*answers)));
  };
}

std::function<void(const Activity&)> permit_for(const Caller& caller, Action action,
                                                std::map<ActivityId, Refusal> refusals) {
  return [caller, action, refusals = std::move(refusals)](const Activity& activity) {
    authorize(caller, action, activity);
    if (const auto refusal = refusals.find(activity.id); refusal != refusals.end())
      throw Refusal(refusal->second);
  };
}

// Waits until the order shows in each of the jobs, for at most `wait`. `answer` then makes the answers from
// the store.
void await_effect(const ServiceParts& parts, const Caller& caller, std::set<ActivityId> jobs, Duration wait,
                  const std::function<bool(const Activity&)>& has_effect,
                  std::function<Answers<Activity>(const StoreReader&)> answer, ActivitiesReply reply) {
  const auto outstanding = std::make_shared<std::vector<ActivityId>>(jobs.begin(), jobs.end());
  ChangeFeed::Interest interest{
      .caller = caller.owner.key(),
      .deadline = steady_now() + wait,
      .pace = ChangeFeed::Pace::at_once,
      .is_concerned = [jobs = std::move(jobs), has_effect](const Activity& changed) {
        return jobs.contains(changed.id) && has_effect(changed);
      }};
  // Each look goes on where the last look stopped, so that many looks at many jobs stay cheap.
  auto look = [&parts, outstanding, has_effect] {
    const auto store = parts.store.read();
    const std::int64_t last_change = store->last_change();
    while (!outstanding->empty()) {
      const auto job = store->activity(outstanding->back());
      if (job && !has_effect(*job)) break;
      outstanding->pop_back();
    }
    return Look<Done>{.is_enough = outstanding->empty(), .last_change = last_change};
  };
  auto finished = [&parts, answer = std::move(answer), reply = std::move(reply)](const Answer<Done>& waited) {
    if (!waited) return reply(tl::unexpected(waited.error()));
    reply(answer_or_failure([&] { return answer(*parts.store.read()); }));
  };
  long_poll<Done>(
      {parts.changes, parts.pools.changes, std::move(interest), std::move(look), std::move(finished)});
}

Answer<Activity> termination_answer(const Activity& now) {
  if (!now.moved_to.empty()) {
    const std::string why =
        fmt::format("job {0} has moved to {1}; to stop it, cancel {1}", now.id, now.moved_to);
    return tl::unexpected(Refusal::about(now, Refusal::wrong_state, why));
  }
  if (now.state == State::cancelled) return now;
  if (now.has_ended()) {
    const std::string why = fmt::format("job {} has already ended as {}", now.id, name_of(now.state));
    return tl::unexpected(Refusal::about(now, Refusal::wrong_state, why));
  }
  const std::string why = fmt::format("job {} is being terminated, and has not ended yet", now.id);
  return tl::unexpected(Refusal::about(now, Refusal::eventually, why));
}

void await_ends(const ServiceParts& parts, const Caller& caller, Answers<Activity> activities,
                ActivitiesReply reply) {
  std::set<ActivityId> ids;
  for (const Answer<Activity>& activity : activities) {
    if (activity) ids.insert(activity->id);
  }
  auto answer = [activities = std::move(activities)](const StoreReader& store) {
    Answers<Activity> answers = activities;
    for (Answer<Activity>& activity : answers) {
      if (activity) activity = termination_answer(store.activity(activity->id).value_or(*activity));
    }
    return answers;
  };
  // While the scheduler is away nothing will end, so the client is told at once.
  const Duration wait = is_scheduler_away(parts.backend) ? 0ms : effect_awaited_for;
  await_effect(parts, caller, std::move(ids), wait, &Activity::has_ended, std::move(answer),
               std::move(reply));
}

// `jobs` are the jobs that the back end must confirm: the activity itself, or its elements.
Answer<Activity> hold_answer(const Backend& backend, const StoreReader& store, JobOrder order,
                             const Activity& committed, const std::vector<ActivityId>& jobs) {
  if (jobs.empty()) return committed;
  for (const ActivityId id : jobs) {
    const auto job = store.activity(id);
    if (job && !is_settled(backend, order, *job))
      return tl::unexpected(refusal_of_unsettled(backend, order, *job));
  }
  Activity now = store.activity(committed.id).value_or(committed);
  if (order == JobOrder::release || is_waiting(now)) return now;
  const std::string why =
      fmt::format("job {} became {} before the hold could take effect", now.id, name_of(now.state));
  return tl::unexpected(Refusal::about(now, Refusal::wrong_state, why));
}

void await_confirmation(const ServiceParts& parts, const Caller& caller, JobOrder order,
                        Answers<Activity> activities, std::map<ActivityId, std::vector<ActivityId>> jobs,
                        ActivitiesReply reply) {
  std::set<ActivityId> ids;
  for (const Answer<Activity>& activity : activities) {
    if (activity) ids.insert(jobs[activity->id].begin(), jobs[activity->id].end());
  }
  const Backend& backend = parts.backend;
  // A hold that is not the owner's will not change, so it is not waited for.
  const auto has_effect = [&backend, order](const Activity& job) {
    return is_settled(backend, order, job) || backend.confirmed_hold_on(job) == ConfirmedHold::other;
  };
  auto answer = [&backend, order, activities = std::move(activities),
                 jobs = std::move(jobs)](const StoreReader& store) {
    Answers<Activity> answers = activities;
    for (Answer<Activity>& activity : answers) {
      if (activity) activity = hold_answer(backend, store, order, *activity, jobs.at(activity->id));
    }
    return answers;
  };
  const Duration wait = is_scheduler_away(backend) ? hold_awaited_in_outage_for : effect_awaited_for;
  await_effect(parts, caller, std::move(ids), wait, has_effect, std::move(answer), std::move(reply));
}

void begin_termination(const ServiceParts& parts, const Caller& caller, const std::vector<ActivityId>& ids,
                       const ActivitiesReply& reply) {
  parts.authorize_change(caller, Action::terminate);
  OrderReview review = review_order(parts, caller, JobOrder::cancel, ids);
  const ActivitiesReply committed = [&parts, caller, reply](Answer<Answers<Activity>> before) {
    if (!before) return reply(std::move(before));
    for (const Answer<Activity>& activity : *before) {
      if (activity && !activity->has_ended())
        audit(caller, fmt::format("terminate activity {}", activity->id));
    }
    await_ends(parts, caller, std::move(*before), reply);
  };
  parts.engine.cancel(ids, permit_for(caller, Action::terminate, std::move(review.refusals)),
                      replying_on(parts.pools.changes, caller, committed));
}

void begin_hold(const ServiceParts& parts, const Caller& caller, const std::vector<ActivityId>& ids,
                bool held, const ActivitiesReply& reply) {
  parts.authorize_change(caller, Action::hold);
  const JobOrder order = held ? JobOrder::hold : JobOrder::release;
  OrderReview review = review_order(parts, caller, order, ids);
  const ActivitiesReply committed = [&parts, caller, held, order, jobs = std::move(review.to_confirm),
                                     reply](Answer<Answers<Activity>> after) {
    if (!after) return reply(std::move(after));
    for (const Answer<Activity>& activity : *after) {
      if (activity) audit(caller, fmt::format("{} activity {}", held ? "hold" : "release", activity->id));
    }
    await_confirmation(parts, caller, order, std::move(*after), jobs, reply);
  };
  parts.engine.set_held(ids, held, permit_for(caller, Action::hold, std::move(review.refusals)),
                        replying_on(parts.pools.changes, caller, committed));
}

}  // namespace

void Service::terminate(const Caller& caller, std::vector<ActivityId> ids,
                        const Reply<Answers<Activity>>& reply) const {
  start_on(parts_.pools.changes, caller, reply, [&parts = parts_, caller, ids = std::move(ids), reply] {
    const DistinctIds distinct(ids);
    begin_termination(parts, caller, distinct.ids(), replying_for_each_item(distinct, reply));
  });
}

void Service::set_held(const Caller& caller, std::vector<ActivityId> ids, bool held,
                       const Reply<Answers<Activity>>& reply) const {
  start_on(parts_.pools.changes, caller, reply, [&parts = parts_, caller, ids = std::move(ids), held, reply] {
    const DistinctIds distinct(ids);
    begin_hold(parts, caller, distinct.ids(), held, replying_for_each_item(distinct, reply));
  });
}

void Service::set_accepting(const Caller& caller, bool accepting, const Reply<Done>& reply) const {
  const auto change = [accepting](Transaction& transaction) {
    transaction.store.set_accepting(accepting);
    return Done{};
  };
  const Reply<Done> committed = [caller, accepting, reply](Answer<Done> done) {
    if (done) audit(caller, accepting ? "start accepting new activities" : "stop accepting new activities");
    reply(std::move(done));
  };
  start_on(parts_.pools.changes, caller, reply, [&parts = parts_, caller, change, committed] {
    parts.authorize_change(caller, Action::manage);
    parts.writer.write<Done>(change, replying_on(parts.pools.changes, caller, committed));
  });
}

}  // namespace besd
