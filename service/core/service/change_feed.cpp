#include "service/core/service/change_feed.h"

#include <algorithm>
#include <utility>

#include "common/threads.h"

namespace besd {

namespace {

constexpr size_t changes_remembered = 2000;
// In one round. Past this limit, a caller's subscribers are woken to look for themselves, in that caller's
// own time.
constexpr size_t most_questions_for_one_caller = 10'000;
constexpr Duration gone_noticed_within = 250ms;
constexpr Duration longest_gathering = 500ms;

}  // namespace

ChangeFeed::ChangeFeed(std::int64_t latest)
    : forgotten_up_to_(latest), thread_([this](const std::stop_token& stop) { run(stop); }) {}

void ChangeFeed::publish(const Activity& changed) {
  const std::lock_guard lock(mutex_);
  new_changes_.push_back(changed);
  posted_.notify_one();
}

void ChangeFeed::subscribe(Subscriber subscriber) {
  const std::lock_guard lock(mutex_);
  new_subscribers_.push_back(std::move(subscriber));
  posted_.notify_one();
}

void ChangeFeed::recheck() {
  const std::lock_guard lock(mutex_);
  must_recheck_ = true;
  posted_.notify_one();
}

void ChangeFeed::close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  posted_.notify_one();
}

bool ChangeFeed::closed() const {
  const std::lock_guard lock(mutex_);
  return closed_;
}

void ChangeFeed::run(const std::stop_token& stop) {
  name_this_thread("change-feed");
  while (!stop.stop_requested()) {
    SteadyTime next_due = steady_now() + (subscribers_.empty() ? 1h : gone_noticed_within);
    for (const Subscriber& subscriber : subscribers_) next_due = std::min(next_due, due_at(subscriber));

    std::unique_lock lock(mutex_);
    const auto has_post = [this] {
      return must_recheck_ || !new_changes_.empty() || !new_subscribers_.empty() ||
             (closed_ && !subscribers_.empty());
    };
    if (next_due > steady_now()) posted_.wait_until(lock, stop, next_due, has_post);
    auto changes = std::exchange(new_changes_, {});
    auto newcomers = std::exchange(new_subscribers_, {});
    must_recheck_ = false;
    const bool is_closed = closed_;
    lock.unlock();

    take_news(std::move(changes), std::move(newcomers));
    wake_due(is_closed);
  }
}

void ChangeFeed::take_news(std::vector<Activity> changes, std::vector<Subscriber> newcomers) {
  std::map<std::string, size_t> asked;  // By caller.
  const auto is_news_to = [&asked](const Subscriber& subscriber) {
    return [&subscriber, &count = asked[subscriber.interest->caller]](const Activity& changed) {
      if (changed.change <= subscriber.seen) return false;
      return ++count > most_questions_for_one_caller || subscriber.interest->is_concerned(changed);
    };
  };
  for (Subscriber& subscriber : newcomers) {
    subscriber.has_news =
        subscriber.seen < forgotten_up_to_ || std::ranges::any_of(recent_, is_news_to(subscriber));
    subscribers_.push_back(std::move(subscriber));
  }
  for (Subscriber& subscriber : subscribers_) {
    if (!subscriber.has_news) subscriber.has_news = std::ranges::any_of(changes, is_news_to(subscriber));
  }

  std::ranges::move(changes, std::back_inserter(recent_));
  while (recent_.size() > changes_remembered) {
    forgotten_up_to_ = recent_.front().change;
    recent_.pop_front();
  }
}

SteadyTime ChangeFeed::due_at(const Subscriber& subscriber) const {
  const Interest& interest = *subscriber.interest;
  if (interest.gone.stop_requested()) return SteadyTime::min();
  if (interest.has_other_news && interest.has_other_news()) return SteadyTime::min();
  if (!subscriber.has_news) return interest.deadline;
  const auto gathering = gathering_until_.find(interest.caller);
  if (interest.pace == Pace::at_once || gathering == gathering_until_.end()) return SteadyTime::min();
  return std::min(interest.deadline, gathering->second);
}

void ChangeFeed::wake_due(bool all) {
  const SteadyTime now = steady_now();
  std::erase_if(gathering_until_, [now](const auto& entry) { return entry.second <= now; });
  const auto still_waits = [&](const Subscriber& subscriber) { return !all && now < due_at(subscriber); };
  const auto due = std::ranges::partition(subscribers_, still_waits);
  for (const Subscriber& subscriber : due) {
    SteadyTime& until = gathering_until_.try_emplace(subscriber.interest->caller, now).first->second;
    until = std::min<SteadyTime>(until + 1ms, now + longest_gathering);
    subscriber.wake();
  }
  subscribers_.erase(due.begin(), due.end());
}

}  // namespace besd
