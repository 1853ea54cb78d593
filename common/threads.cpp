#include "common/threads.h"

#include <pthread.h>

#include "common/log.h"

namespace besd {

namespace {

constexpr Duration spare_thread_kept_for = 10s;

void run_logging_failure(const std::function<void()>& task) {
  try {
    task();
  } catch (const std::exception& error) {
    log_error("{}", error.what());
  }
}

}  // namespace

void name_this_thread(const char* name) { pthread_setname_np(pthread_self(), name); }

WorkerPool::WorkerPool(const char* name, size_t most_threads) : name_(name), most_threads_(most_threads) {
  const std::lock_guard lock(mutex_);
  add_thread();
}

void WorkerPool::post(std::function<void()> task) {
  std::unique_lock lock(mutex_);
  if (stopping_) return;
  tasks_.push_back(std::move(task));
  if (tasks_.size() > idle_ && threads_.size() < most_threads_) {
    try {
      add_thread();
    } catch (const std::system_error&) {
      return;  // The machine is out of threads, so the task waits for one that we have.
    }
  }
  lock.unlock();
  task_posted_.notify_one();
}

size_t WorkerPool::waiting() const {
  const std::lock_guard lock(mutex_);
  return tasks_.size();
}

void WorkerPool::stop() {
  std::unique_lock lock(mutex_);
  stopping_ = true;
  task_posted_.notify_all();
  thread_ended_.wait(lock, [this] { return threads_.empty(); });
  ended_.clear();
}

void WorkerPool::add_thread() {
  ended_.clear();
  Threads added(1);
  added.front() = std::jthread([this, self = added.begin()] { work(self); });
  threads_.splice(threads_.end(), added);
}

void WorkerPool::work(Threads::iterator self) {
  name_this_thread(name_);
  std::unique_lock lock(mutex_);
  while (true) {
    ++idle_;
    task_posted_.wait_for(lock, spare_thread_kept_for, [this] { return stopping_ || !tasks_.empty(); });
    --idle_;
    if (tasks_.empty() && (stopping_ || threads_.size() > 1)) break;
    if (tasks_.empty()) continue;
    auto task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.unlock();
    run_logging_failure(task);
    task = nullptr;  // What it holds may be large, and is freed outside the lock.
    lock.lock();
  }
  ended_.splice(ended_.end(), threads_, self);
  thread_ended_.notify_all();
}

Ticker::Ticker(const char* name, Duration interval, std::function<void()> tick)
    : thread_([this, name, interval, tick = std::move(tick)](const std::stop_token& stop) {
        name_this_thread(name);
        run(stop, interval, tick);
      }) {}

void Ticker::wake() {
  const std::lock_guard lock(mutex_);
  woken_ = true;
  wake_.notify_one();
}

void Ticker::run(const std::stop_token& stop, Duration interval, const std::function<void()>& tick) {
  while (!stop.stop_requested()) {
    run_logging_failure(tick);
    std::unique_lock lock(mutex_);
    wake_.wait_for(lock, stop, interval, [this] { return woken_; });
    woken_ = false;
  }
}

}  // namespace besd
