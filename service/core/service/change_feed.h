// Wakes whoever waits for an activity to change. A subscriber holds no thread.
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "common/clock.h"

namespace besd {

class ChangeFeed {
 public:
  // Each wake runs a query, so after waking many subscribers the feed gathers changes for a while.
  enum class Pace { gathered, at_once };

  struct Subscriber {
    std::int64_t seen;
    SteadyTime deadline;
    Pace pace;
    // Called once, on the feed's thread: after a later change, at the deadline, or when the feed closes.
    std::function<void()> wake;
  };

  explicit ChangeFeed(std::int64_t latest);

  void publish(std::int64_t change);
  void subscribe(Subscriber subscriber);
  void close();
  bool closed() const;

 private:
  SteadyTime due_at(const Subscriber& subscriber) const;
  void run(const std::stop_token& stop);

  mutable std::mutex mutex_;  // Guards all below.
  std::condition_variable_any changed_;
  bool has_news_ = false;  // Since the thread last looked.
  std::int64_t latest_;
  bool closed_ = false;
  SteadyTime gathering_until_;
  std::vector<Subscriber> subscribers_;
  std::jthread thread_;
};

}  // namespace besd
