// How the engine's calls reach an executor's own thread without waiting for that thread.
#pragma once

#include <set>
#include <utility>

#include "common/log.h"
#include "common/threads.h"
#include "service/core/engine/executor.h"

namespace besd {

struct Order {
  enum Kind { start, cancel, hold, update, forget };

  Kind kind;
  ActivityId id;
  std::shared_ptr<const Job> job;  // Null for forget.
  std::optional<JobChanges> unsent_changes;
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
    // work() takes the lock too, so the thread is joined with the lock released.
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

  // An order that throws is kept for the next round, and so are the later orders for the same activity.
  void carry_out_orders(const std::function<void(const Order&)>& carry_out) {
    std::vector<Order> orders = std::exchange(failed_orders_, {});
    std::ranges::move(take_orders(), std::back_inserter(orders));
    const std::string subject = fmt::format("taking orders on {}", thread_name_);
    std::set<ActivityId> failed;
    for (Order& order : orders) {
      try {
        if (!failed.contains(order.id)) carry_out(order);
      } catch (const std::exception& error) {
        order_problems_.failed(subject, error.what());
        failed.insert(order.id);
      }
      if (failed.contains(order.id)) failed_orders_.push_back(std::move(order));
    }
    if (failed.empty()) order_problems_.worked(subject);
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
  EventSink* events_ = nullptr;       // Set before the thread starts.
  std::vector<Order> failed_orders_;  // Only the executor's thread uses these two members.
  ProblemLog order_problems_;

  std::mutex mutex_;  // Guards all below.
  std::vector<Order> orders_;
  std::unique_ptr<Ticker> ticker_;
};

}  // namespace besd
