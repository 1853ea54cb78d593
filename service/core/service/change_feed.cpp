#include "service/core/service/change_feed.h"

#include <algorithm>

#include "common/threads.h"

namespace besd {

ChangeFeed::ChangeFeed(std::int64_t latest)
    : latest_(latest), thread_([this](const std::stop_token& stop) { run(stop); }) {}

void ChangeFeed::publish(std::int64_t change) {
  const std::lock_guard lock(mutex_);
  latest_ = std::max(latest_, change);
  if (subscribers_.empty()) return;
  has_news_ = true;
  changed_.notify_one();
}

void ChangeFeed::subscribe(Subscriber subscriber) {
  const std::lock_guard lock(mutex_);
  subscribers_.push_back(std::move(subscriber));
  has_news_ = true;
  changed_.notify_one();
}

void ChangeFeed::close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  has_news_ = true;
  changed_.notify_one();
}

bool ChangeFeed::closed() const {
  const std::lock_guard lock(mutex_);
  return closed_;
}

SteadyTime ChangeFeed::due_at(const Subscriber& subscriber) const {
  if (closed_) return SteadyTime::min();
  if (latest_ <= subscriber.seen) return subscriber.deadline;
  if (subscriber.pace == Pace::at_once) return SteadyTime::min();
  return std::min(subscriber.deadline, gathering_until_);
}

void ChangeFeed::run(const std::stop_token& stop) {
  name_this_thread("change-feed");
  constexpr Duration longest_gathering = 500ms;
  while (!stop.stop_requested()) {
    std::unique_lock lock(mutex_);
    SteadyTime next_due = steady_now() + 1h;
    for (const Subscriber& subscriber : subscribers_) next_due = std::min(next_due, due_at(subscriber));
    if (next_due > steady_now()) changed_.wait_until(lock, stop, next_due, [this] { return has_news_; });
    has_news_ = false;

    const SteadyTime now = steady_now();
    const auto still_waits = [&](const Subscriber& subscriber) { return now < due_at(subscriber); };
    const auto due = std::ranges::partition(subscribers_, still_waits);
    const std::vector<Subscriber> woken(std::make_move_iterator(due.begin()),
                                        std::make_move_iterator(due.end()));
    subscribers_.erase(due.begin(), due.end());
    gathering_until_ = std::max(gathering_until_, now + std::min(1ms * std::ssize(woken), longest_gathering));
    lock.unlock();

    for (const Subscriber& subscriber : woken) subscriber.wake();
  }
}

}  // namespace besd
