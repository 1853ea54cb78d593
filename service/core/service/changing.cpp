// Terminating, holding and administering. Each is checked here, committed by the engine, and then audited.
#include "service/core/service/service_parts.h"

namespace besd {

namespace {

constexpr Duration terminate_waits_for = 10s;

Answer<Activity> termination_answer(const Answer<Activity>& now) {
  if (!now || now->state == State::cancelled) return now;
  if (now->has_ended()) {
    const std::string why = fmt::format("activity {} has already ended as {}", now->id, name_of(now->state));
    return tl::unexpected(Refusal::about(*now, Refusal::wrong_state, why));
  }
  const std::string why = fmt::format("activity {} is being terminated, and has not ended yet", now->id);
  return tl::unexpected(Refusal::about(*now, Refusal::eventually, why));
}

void wait_for_ends(const ServiceParts& parts, const Caller& caller, Answers<Activity> activities,
                   Reply<Answers<Activity>> reply) {
  // While the scheduler is away nothing will end, so the client is told at once.
  const auto contact = parts.backend.contact();
  const Duration wait = contact && !contact->reachable ? 0ms : terminate_waits_for;

  std::set<ActivityId> ids;
  for (const Answer<Activity>& activity : activities) {
    if (activity) ids.insert(activity->id);
  }
  ChangeFeed::Interest interest{.caller = caller.owner.key(),
                                .deadline = steady_now() + wait,
                                .pace = ChangeFeed::Pace::at_once,
                                .is_concerned = [ids = std::move(ids)](const Activity& changed) {
                                  return changed.has_ended() && ids.contains(changed.id);
                                }};

  auto look = [&parts, latest = std::make_shared<Answers<Activity>>(std::move(activities))] {
    const auto store = parts.store.read();
    Look<Answers<Activity>> found{.is_enough = true, .last_change = store->last_change()};
    for (Answer<Activity>& activity : *latest) {
      if (activity && !activity->has_ended()) activity = store->activity(activity->id).value_or(*activity);
      if (activity && !activity->has_ended()) found.is_enough = false;
      found.found.push_back(termination_answer(activity));
    }
    return found;
  };
  long_poll<Answers<Activity>>(
      {parts.changes, parts.pools.changes, std::move(interest), std::move(look), std::move(reply)});
}

}  // namespace

void Service::terminate(const Caller& caller, std::vector<ActivityId> ids,
                        const Reply<Answers<Activity>>& reply) const {
  const auto permit = [caller](const Activity& activity) { authorize(caller, Action::terminate, activity); };
  const Reply<Answers<Activity>> committed = [&parts = parts_, caller,
                                              reply](Answer<Answers<Activity>> before) {
    if (!before) return reply(std::move(before));
    for (const Answer<Activity>& activity : *before) {
      if (activity && !activity->has_ended())
        audit(caller, fmt::format("terminate activity {}", activity->id));
    }
    wait_for_ends(parts, caller, std::move(*before), reply);
  };
  start_on(parts_.pools.changes, caller, reply,
           [&parts = parts_, caller, ids = std::move(ids), permit, committed] {
             authorize(caller, Action::terminate);
             parts.engine.cancel(ids, permit, replying_on(parts.pools.changes, caller, committed));
           });
}

void Service::set_held(const Caller& caller, std::vector<ActivityId> ids, bool held,
                       const Reply<Answers<Activity>>& reply) const {
  const auto permit = [caller](const Activity& activity) { authorize(caller, Action::hold, activity); };
  const Reply<Answers<Activity>> committed = [caller, held, reply](Answer<Answers<Activity>> answers) {
    for (const Answer<Activity>& activity : answers.value_or(Answers<Activity>())) {
      if (activity) audit(caller, fmt::format("{} activity {}", held ? "hold" : "release", activity->id));
    }
    reply(std::move(answers));
  };
  start_on(parts_.pools.changes, caller, reply,
           [&parts = parts_, caller, ids = std::move(ids), held, permit, committed] {
             authorize(caller, Action::hold);
             parts.engine.set_held(ids, held, permit, replying_on(parts.pools.changes, caller, committed));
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
    authorize(caller, Action::manage);
    parts.writer.write<Done>(change, replying_on(parts.pools.changes, caller, committed));
  });
}

}  // namespace besd
