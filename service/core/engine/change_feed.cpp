#include "service/core/engine/change_feed.h"

#include <algorithm>

namespace besd {

ChangeFeed::ChangeFeed(std::int64_t latest)
    : latest_(latest), thread_([this](const std::stop_token& stop) { run(stop); }) {}

void ChangeFeed::publish(std::int64_t change) {
  const std::lock_guard lock(mutex_);
  latest_ = std::max(latest_, change);
  changed_.notify_all();
}

void ChangeFeed::subscribe(std::int64_t seen, Time deadline, std::function<void()> wake) {
  const std::lock_guard lock(mutex_);
  subscribers_.push_back({seen, deadline, std::move(wake)});
  changed_.notify_all();
}

bool ChangeFeed::wait(std::int64_t seen, Time deadline) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, std::chrono::milliseconds(deadline - current_time()),
                    [&] { return latest_ > seen || closed_; });
  return latest_ > seen && current_time() < deadline;
}

void ChangeFeed::close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  changed_.notify_all();
}

bool ChangeFeed::closed() const {
  const std::lock_guard lock(mutex_);
  return closed_;
}

void ChangeFeed::run(const std::stop_token& stop) {
  const auto due = [this](const Subscriber& subscriber) { return closed_ || latest_ > subscriber.seen; };
  while (!stop.stop_requested()) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, stop, [this] { return !subscribers_.empty(); });
    changed_.wait_for(lock, stop, std::chrono::milliseconds(100),
                      [&] { return std::ranges::any_of(subscribers_, due); });
    const Time now = current_time();
    const auto tail = std::ranges::partition(
        subscribers_, [&](const Subscriber& one) { return !due(one) && now < one.deadline; });
    const std::vector<Subscriber> woken(std::make_move_iterator(tail.begin()),
                                        std::make_move_iterator(tail.end()));
    subscribers_.erase(tail.begin(), tail.end());
    lock.unlock();
    for (const Subscriber& subscriber : woken) subscriber.wake();
    // Each wake runs a query, so with many subscribers changes are gathered for longer.
    std::this_thread::sleep_for(std::chrono::milliseconds(std::min<size_t>(woken.size(), 500)));
  }
}

}  // namespace besd
