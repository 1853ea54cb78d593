// How the service does work away from its caller's thread, and how the service waits. A request that waits
// holds no thread, and every request gets exactly one reply.
#pragma once

#include "common/log.h"
#include "common/threads.h"
#include "service/core/service/change_feed.h"
#include "service/model/activity/refusal.h"

namespace besd {

// As answer_of, but any other error is logged and becomes a Refusal too.
template <class Work>
auto answer_or_failure(const Work& work) -> Answer<decltype(work())> {
  try {
    return answer_of(work);
  } catch (const std::exception& error) {
    log_error("a request failed: {}", error.what());
    return tl::unexpected(Refusal(Refusal::internal, error.what()));
  }
}

// For work that nobody needs once the client has gone.
template <class T>
void answer_on(WorkerPool& pool, const Caller& caller, std::function<T()> work, Reply<T> reply) {
  auto give_up = [reply] { reply(tl::unexpected(client_has_gone())); };
  auto answer = [work = std::move(work), reply = std::move(reply)] { reply(answer_or_failure(work)); };
  pool.post_unless(caller.gone, caller.owner.key(), std::move(answer), std::move(give_up));
}

// For work that takes several steps. `start` must arrange for the reply, or else throw.
template <class T, class Start>
void start_on(WorkerPool& pool, const Caller& caller, Reply<T> reply, Start start) {
  pool.post(caller.owner.key(), [reply = std::move(reply), start = std::move(start)]() mutable {
    const Answer<Done> started = answer_or_failure([&] {
      start();
      return Done{};
    });
    if (!started) reply(tl::unexpected(started.error()));
  });
}

// Keeps the writer's thread free of whatever a reply goes on to do.
template <class T>
Reply<T> replying_on(WorkerPool& pool, const Caller& caller, Reply<T> reply) {
  return [&pool, key = caller.owner.key(), reply = std::move(reply)](Answer<T> answer) {
    pool.post(key, [reply, answer = std::move(answer)]() mutable { reply(std::move(answer)); });
  };
}

// What one look at the store found.
template <class T>
struct Look {
  T found;
  bool is_enough = false;
  std::int64_t last_change = 0;  // Of the store, at the time of the look.
};

// Looks now and after each change of interest, and replies with the first look that is enough or comes at the
// deadline.
template <class T>
struct LongPoll {
  ChangeFeed& changes;
  WorkerPool& pool;
  ChangeFeed::Interest interest;
  std::function<Look<T>()> look;
  Reply<T> reply;
};

template <class T>
void run_long_poll(const std::shared_ptr<LongPoll<T>>& poll) {
  const auto look_now = [poll] {
    Answer<Look<T>> look = answer_or_failure(poll->look);
    if (!look) return poll->reply(tl::unexpected(look.error()));
    const bool may_wait = steady_now() < poll->interest.deadline && !poll->changes.closed();
    if (look->is_enough || !may_wait) return poll->reply(std::move(look->found));
    poll->changes.subscribe({{poll, &poll->interest}, look->last_change, [poll] { run_long_poll(poll); }});
  };
  poll->pool.post_unless(poll->interest.gone, poll->interest.caller, look_now,
                         [poll] { poll->reply(tl::unexpected(client_has_gone())); });
}

template <class T>
void long_poll(LongPoll<T> poll) {
  run_long_poll(std::make_shared<LongPoll<T>>(std::move(poll)));
}

}  // namespace besd
