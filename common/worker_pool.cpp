#include "common/worker_pool.h"

#include <utility>

#include "common/log.h"

namespace besd {

namespace {

void run_logging_failure(const std::function<void()>& task) {
  try {
    task();
  } catch (const std::exception& error) {
    log_error("{}", error.what());
  }
}

}  // namespace

WorkerPool::WorkerPool(size_t threads) {
  while (threads_.size() < threads) threads_.emplace_back([this] { work(); });
}

WorkerPool::~WorkerPool() {
  const std::lock_guard lock(mutex_);
  stopping_ = true;
  wake_.notify_all();
}

void WorkerPool::post(std::function<void()> task) {
  {
    const std::lock_guard lock(mutex_);
    tasks_.push_back(std::move(task));
  }
  wake_.notify_one();
}

size_t WorkerPool::waiting() const {
  const std::lock_guard lock(mutex_);
  return tasks_.size();
}

void WorkerPool::work() {
  while (true) {
    std::unique_lock lock(mutex_);
    wake_.wait(lock, [this] { return stopping_ || !tasks_.empty(); });
    if (tasks_.empty()) return;
    const auto task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.unlock();
    run_logging_failure(task);
  }
}

Ticker::Ticker(std::chrono::milliseconds interval, std::function<void()> tick)
    : thread_([this, interval, tick = std::move(tick)](const std::stop_token& stop) {
        while (!stop.stop_requested()) {
          run_logging_failure(tick);
          std::unique_lock lock(mutex_);
          wake_.wait_for(lock, stop, interval, [this] { return std::exchange(woken_, false); });
        }
      }) {}

void Ticker::wake() {
  const std::lock_guard lock(mutex_);
  woken_ = true;
  wake_.notify_one();
}

}  // namespace besd
