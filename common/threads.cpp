#include "common/threads.h"

#include <algorithm>
#include <atomic>
#include <optional>

#include <pthread.h>

#include "common/log.h"

namespace besd {

namespace {

constexpr Duration spare_thread_kept_for = 10s;
constexpr Duration held_back_asked_every = 20ms;

void run_logging_failure(const std::function<void()>& task) {
  try {
    task();
  } catch (const std::exception& error) {
    log_error("{}", error.what());
  }
}

// Only the first to be asked for is run, and both are then freed.
struct EitherTask {
  EitherTask(std::function<void()> usual, std::function<void()> other)
      : task(std::move(usual)), instead(std::move(other)) {}

  void run(std::function<void()>& which) {
    if (is_decided.exchange(true)) return;
    const std::function<void()> chosen = std::move(which);
    task = nullptr;
    instead = nullptr;
    run_logging_failure(chosen);
  }

  std::function<void()> task;
  std::function<void()> instead;
  std::atomic<bool> is_decided = false;
  // Last, so that the callback is destroyed first.
  std::optional<std::stop_callback<std::function<void()>>> watch;
};

}  // namespace

void name_this_thread(const char* name) { pthread_setname_np(pthread_self(), name); }

WorkerPool::WorkerPool(const char* name, size_t most_threads, size_t most_for_one_caller,
                       HoldsBack holds_back)
    : name_(name),
      most_threads_(most_threads),
      most_for_one_caller_(most_for_one_caller),
      holds_back_(std::move(holds_back)) {
  const std::lock_guard lock(mutex_);
  add_thread();
}

void WorkerPool::post(const std::string& caller, std::function<void()> task) {
  std::unique_lock lock(mutex_);
  if (stopping_) return;
  const auto lane = lanes_.try_emplace(caller).first;
  if (lane->second.tasks.empty()) turns_.push_back(lane);
  lane->second.tasks.push_back(std::move(task));
  ++waiting_;
  if (needs_thread()) {
    try {
      add_thread();
    } catch (const std::system_error&) {
      return;  // The machine is out of threads, so the task waits for an existing thread.
    }
  }
  lock.unlock();
  task_posted_.notify_one();
}

void WorkerPool::post_unless(const std::stop_token& gone, const std::string& caller,
                             std::function<void()> task, std::function<void()> instead) {
  const auto choice = std::make_shared<EitherTask>(std::move(task), std::move(instead));
  choice->watch.emplace(gone, [&either = *choice] { either.run(either.instead); });
  post(caller, [choice] { choice->run(choice->task); });
}

size_t WorkerPool::waiting() const {
  const std::lock_guard lock(mutex_);
  return waiting_;
}

size_t WorkerPool::waiting(const std::string& caller) const {
  const std::lock_guard lock(mutex_);
  const auto lane = lanes_.find(caller);
  return lane != lanes_.end() ? lane->second.tasks.size() : 0;
}

// A task that is held back counts too, so that a thread is there to notice when the task may start.
bool WorkerPool::needs_thread() const {
  if (threads_.size() >= most_threads_) return false;
  size_t wanted = busy_;
  for (const auto lane : turns_) {
    wanted += std::min(lane->second.tasks.size(), most_for_one_caller_ - lane->second.running);
    if (wanted > threads_.size()) return true;
  }
  return false;
}

WorkerPool::Turns::iterator WorkerPool::next_turn() {
  return std::ranges::find_if(turns_, [this](Lanes::iterator lane) {
    if (lane->second.running >= most_for_one_caller_) return false;
    return stopping_ || !holds_back_ || !holds_back_(lane->first);
  });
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
  SteadyTime idle_since = steady_now();
  while (true) {
    if (const auto turn = next_turn(); turn != turns_.end()) {
      run_next(turn, lock);
      idle_since = steady_now();
      continue;
    }
    const bool is_spare =
        threads_.size() > 1 && turns_.empty() && steady_now() - idle_since >= spare_thread_kept_for;
    if (stopping_ || is_spare) break;
    const bool may_be_held_back = holds_back_ && !turns_.empty();
    task_posted_.wait_for(lock, may_be_held_back ? held_back_asked_every : spare_thread_kept_for);
  }
  ended_.splice(ended_.end(), threads_, self);
  thread_ended_.notify_all();
}

void WorkerPool::run_next(Turns::iterator turn, std::unique_lock<std::mutex>& lock) {
  const Lanes::iterator lane = *turn;
  auto task = std::move(lane->second.tasks.front());
  lane->second.tasks.pop_front();
  if (lane->second.tasks.empty()) {
    turns_.erase(turn);
  } else {
    turns_.splice(turns_.end(), turns_, turn);
  }
  --waiting_;
  ++busy_;
  ++lane->second.running;
  // This task may hang, so another thread must watch over the tasks that are held back.
  if (holds_back_ && !turns_.empty()) task_posted_.notify_one();
  lock.unlock();

  run_logging_failure(task);
  task = nullptr;  // What the task holds may be large, and is freed outside the lock.

  lock.lock();
  --busy_;
  --lane->second.running;
  if (lane->second.running == 0 && lane->second.tasks.empty()) lanes_.erase(lane);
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
