// The two ways in which work gets a thread. Every thread has a name, which "top -H" and debuggers show.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <list>
#include <mutex>
#include <thread>

#include "common/clock.h"

namespace besd {

// Linux keeps 15 bytes of a name.
void name_this_thread(const char* name);

// Starts tasks in the order given. It keeps one thread, adds more up to its bound while tasks wait,
// and lets those go when they have been idle for a while.
class WorkerPool {
 public:
  WorkerPool(const char* name, size_t most_threads);
  ~WorkerPool() { stop(); }

  void post(std::function<void()> task);
  size_t waiting() const;
  // Finishes the tasks that it has. Any that come later are dropped.
  void stop();

 private:
  using Threads = std::list<std::jthread>;

  void add_thread();
  void work(Threads::iterator self);

  const char* const name_;
  const size_t most_threads_;

  mutable std::mutex mutex_;  // Guards all below.
  std::condition_variable task_posted_;
  std::condition_variable thread_ended_;
  std::deque<std::function<void()>> tasks_;
  size_t idle_ = 0;
  bool stopping_ = false;
  Threads threads_;
  Threads ended_;  // A thread cannot join itself, so it waits here to be joined.
};

// Calls a function on its own thread: at once, then at an interval, and sooner when woken.
class Ticker {
 public:
  Ticker(const char* name, Duration interval, std::function<void()> tick);
  void wake();

 private:
  void run(const std::stop_token& stop, Duration interval, const std::function<void()>& tick);

  std::mutex mutex_;  // Guards woken_.
  std::condition_variable_any wake_;
  bool woken_ = false;
  std::jthread thread_;
};

}  // namespace besd
