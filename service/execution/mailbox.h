// How the engine's calls reach an executor's own thread without waiting for it.
#pragma once

#include <utility>

#include "common/worker_pool.h"
#include "service/core/engine/executor.h"

namespace besd {

struct Order {
  enum Kind { start, cancel, forget };
  Kind kind;
  ActivityId id;
  std::shared_ptr<const Job> job;  // Null for forget.
};

// Accounts that cannot be acted for just now. Their jobs are passed over, so that they hold nobody up.
class AccountPauses {
 public:
  void pause(const std::string& account, Time length = one_second) {
    until_[account] = current_time() + length;
  }
  bool paused(const std::string& account) const {
    return until_.contains(account) && current_time() < until_.at(account);
  }

 private:
  std::map<std::string, Time> until_;
};

// Gives an Executor its thread. work() runs there at an interval and after each order.
template <class Interface>
class WithMailbox : public Interface {
 public:
  void start(std::shared_ptr<const Job> job) override { post({Order::start, job->activity.id, job}); }
  void cancel(std::shared_ptr<const Job> job) override { post({Order::cancel, job->activity.id, job}); }
  void forget(const Activity& activity) override { post({Order::forget, activity.id, nullptr}); }

  void begin(EventSink& events) override {
    events_ = &events;
    const std::lock_guard lock(mutex_);
    ticker_ = std::make_unique<Ticker>(interval(), [this] { work(); });
  }

  void stop() override {
    std::unique_lock lock(mutex_);
    const auto finishing = std::move(ticker_);
    lock.unlock();
  }

 protected:
  virtual void work() = 0;
  virtual std::chrono::milliseconds interval() const { return std::chrono::milliseconds(500); }
  EventSink& events() const { return *events_; }

  std::vector<Order> take_orders() {
    const std::lock_guard lock(mutex_);
    return std::exchange(orders_, {});
  }

  void wake() {
    const std::lock_guard lock(mutex_);
    if (ticker_) ticker_->wake();
  }

 private:
  void post(Order order) {
    const std::lock_guard lock(mutex_);
    orders_.push_back(std::move(order));
    if (ticker_) ticker_->wake();
  }

  std::mutex mutex_;
  std::vector<Order> orders_;
  EventSink* events_ = nullptr;
  std::unique_ptr<Ticker> ticker_;
};

}  // namespace besd
