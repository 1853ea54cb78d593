// The two ways in which work gets a thread. Every thread has a name, which "top -H" and debuggers show.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <mutex>
#include <thread>

#include "common/clock.h"

namespace besd {

// Linux keeps 15 bytes of a name.
void name_this_thread(const char* name);

// Each caller's tasks start in the order given, and callers take turns. The pool keeps one thread, adds more
// up to its bound while tasks wait, and ends each added thread that has been idle for a while.
class WorkerPool {
 public:
  // Asked under the pool's lock, and asked again every few milliseconds while the function says yes.
  using HoldsBack = std::function<bool(const std::string& caller)>;

  WorkerPool(const char* name, size_t most_threads, size_t most_for_one_caller = SIZE_MAX,
             HoldsBack holds_back = {});
  ~WorkerPool() { stop(); }

  void post(std::function<void()> task) { post("", std::move(task)); }
  void post(const std::string& caller, std::function<void()> task);
  // If `gone` is set while the task waits, the task is freed at once, and `instead` runs on the thread that
  // set `gone`.
  void post_unless(const std::stop_token& gone, const std::string& caller, std::function<void()> task,
                   std::function<void()> instead);
  size_t waiting() const;
  size_t waiting(const std::string& caller) const;
  // Finishes the tasks that the pool has. Tasks that come later are dropped.
  void stop();

 private:
  struct Lane {
    std::deque<std::function<void()>> tasks;
    size_t running = 0;
  };
  using Lanes = std::map<std::string, Lane>;
  using Turns = std::list<Lanes::iterator>;
  using Threads = std::list<std::jthread>;

  bool needs_thread() const;
  void add_thread();
  Turns::iterator next_turn();
  void work(Threads::iterator self);
  void run_next(Turns::iterator turn, std::unique_lock<std::mutex>& lock);

  const char* const name_;
  const size_t most_threads_;
  const size_t most_for_one_caller_;
  const HoldsBack holds_back_;

  mutable std::mutex mutex_;  // Guards all below.
  std::condition_variable task_posted_;
  std::condition_variable thread_ended_;
  Lanes lanes_;  // Of the callers that have a task waiting or running.
  Turns turns_;  // The lanes that have a task waiting.
  size_t waiting_ = 0;
  size_t busy_ = 0;
  bool stopping_ = false;
  Threads threads_;
  Threads ended_;  // A thread cannot join itself, so an ended thread waits here to be joined.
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
