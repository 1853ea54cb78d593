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
  explicit ChangeFeed(std::int64_t latest);

  void publish(std::int64_t change);
  // Calls back once, on the feed's thread: after a later change, at the deadline, or when the feed closes.
  void subscribe(std::int64_t seen, Time deadline, std::function<void()> wake);
  // The same, holding this thread. False if no later change came.
  bool wait(std::int64_t seen, Time deadline);
  void close();
  bool closed() const;

 private:
  struct Subscriber {
    std::int64_t seen;
    Time deadline;
    std::function<void()> wake;
  };

  void run(const std::stop_token& stop);

  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  std::int64_t latest_;
  bool closed_ = false;
  std::vector<Subscriber> subscribers_;
  std::jthread thread_;
};

}  // namespace besd
