// Wakes whoever waits for an activity to change. A subscriber holds no thread, and is woken only by a change
// that concerns that subscriber.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "service/model/activity/activity.h"

namespace besd {

class ChangeFeed {
 public:
  // Each wake runs a query, so after waking many of a caller's subscribers the feed gathers changes for a
  // while.
  enum class Pace { gathered, at_once };

  struct Interest {
    std::string caller;
    std::stop_token gone;
    SteadyTime deadline;
    Pace pace = Pace::gathered;
    // Asked on the feed's thread, of the activity as the change left it.
    std::function<bool(const Activity&)> is_concerned;
    // For news from outside the store, if there can be such news. Asked on the feed's thread after each
    // recheck().
    std::function<bool()> has_other_news;
  };

  struct Subscriber {
    std::shared_ptr<const Interest> interest;
    std::int64_t seen = 0;
    // Called once, on the feed's thread: after a later change, at the deadline, or when the client has gone
    // or the feed closes.
    std::function<void()> wake;
    bool has_news = false;
  };

  explicit ChangeFeed(std::int64_t latest);

  // Publish changes in the order of their numbers.
  void publish(const Activity& changed);
  void subscribe(Subscriber subscriber);
  void recheck();
  void close();
  bool closed() const;

 private:
  void run(const std::stop_token& stop);
  void take_news(std::vector<Activity> changes, std::vector<Subscriber> newcomers);
  SteadyTime due_at(const Subscriber& subscriber) const;
  void wake_due(bool all);

  mutable std::mutex mutex_;  // Guards the five members below.
  std::condition_variable_any posted_;
  std::vector<Activity> new_changes_;
  std::vector<Subscriber> new_subscribers_;
  bool must_recheck_ = false;
  bool closed_ = false;

  // Only the feed's thread uses these members.
  std::deque<Activity> recent_;  // For a subscriber that arrives just after a change that it has not seen.
  std::int64_t forgotten_up_to_;
  std::vector<Subscriber> subscribers_;
  std::map<std::string, SteadyTime> gathering_until_;  // By caller.

  std::jthread thread_;
};

}  // namespace besd
