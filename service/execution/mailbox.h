// How the engine's calls reach an executor's own thread without waiting for it.
#pragma once

#include <utility>

#include "common/threads.h"
#include "service/core/engine/executor.h"

namespace besd {

struct Order {
  enum Kind { start, cancel, hold, forget };

  Kind kind;
  ActivityId id;
  std::shared_ptr<const Job> job;  // Null for forget.
};

// Gives an Executor its thread. work() runs there at an interval and after each order.
template <class Interface>
class WithMailbox : public Interface {
 public:
  WithMailbox(const char* thread_name, Duration interval) : thread_name_(thread_name), interval_(interval) {}

  void start(std::shared_ptr<const Job> job) override { post({Order::start, job->activity.id, job}); }
  void cancel(std::shared_ptr<const Job> job) override { post({Order::cancel, job->activity.id, job}); }
  void forget(const Activity& activity) override { post({Order::forget, activity.id, nullptr}); }

  void begin(EventSink& events) override {
    events_ = &events;
    const std::lock_guard lock(mutex_);
    ticker_ = std::make_unique<Ticker>(thread_name_, interval_, [this] { work(); });
  }

  void stop() override {
    std::unique_lock lock(mutex_);
    std::unique_ptr<Ticker> finishing = std::move(ticker_);
    // work() takes the lock too, so its thread is joined without it.
    lock.unlock();
    finishing.reset();
  }

 protected:
  virtual void work() = 0;

  EventSink& events() const { return *events_; }

  std::vector<Order> take_orders() {
    const std::lock_guard lock(mutex_);
    return std::exchange(orders_, {});
  }

  void post(Order order) {
    const std::lock_guard lock(mutex_);
    orders_.push_back(std::move(order));
    if (ticker_) ticker_->wake();
  }

  void wake() {
    const std::lock_guard lock(mutex_);
    if (ticker_) ticker_->wake();
  }

 private:
  const char* const thread_name_;
  const Duration interval_;
  EventSink* events_ = nullptr;  // Set before the thread starts.

  std::mutex mutex_;  // Guards all below.
  std::vector<Order> orders_;
  std::unique_ptr<Ticker> ticker_;
};

}  // namespace besd
