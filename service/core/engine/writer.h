// The one thread that writes the store. Changes that arrive together share a commit.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <thread>

#include "common/log.h"
#include "service/core/store/store.h"

namespace besd {

struct Transaction {
  StoreWriter& store;
  // Run on the writer's thread, and only if the commit succeeds.
  std::vector<std::function<void()>> after_commit;
};

class Writer {
 public:
  // May be run again if another change spoils its transaction. It throws a Refusal only before writing.
  using Change = std::function<void(Transaction&)>;

  explicit Writer(StoreWriter& store);

  // Returns once the change is on disk. Throws a Refusal if the store cannot be written.
  void write(Change change);
  // Returns at once. The change is kept and tried again until the store can be written.
  void write_eventually(Change change);
  bool healthy() const { return healthy_; }

 private:
  struct Queued {
    Change change;
    std::shared_ptr<std::promise<void>> outcome;  // Null if nobody waits.
    std::exception_ptr error;
  };

  void enqueue(Queued queued);
  void run(const std::stop_token& stop);
  void commit(std::deque<Queued>& batch);
  void put_back(std::deque<Queued>& batch, const StoreFailure& failure);

  StoreWriter& store_;
  std::mutex mutex_;
  std::condition_variable_any wake_;
  std::deque<Queued> queue_;
  bool someone_waits_ = false;
  std::atomic<bool> healthy_ = true;
  ProblemLog problems_;
  std::jthread thread_;
};

}  // namespace besd
