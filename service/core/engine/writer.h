// The one thread that writes the store. Changes that arrive together share a commit.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <map>
#include <thread>

#include "common/log.h"
#include "service/core/store/store.h"
#include "service/model/activity/refusal.h"

namespace besd {

struct Transaction {
  StoreWriter& store;
  // Run on the writer's thread, and only if the commit succeeds.
  std::vector<std::function<void()>> after_commit;
};

class Writer {
 public:
  // May be run again if another change spoils the transaction. A change throws a Refusal only before writing.
  using Change = std::function<void(Transaction&)>;

  explicit Writer(StoreWriter& store) : store_(store) {}

  // Until the writer starts, changes only queue.
  void start();
  // Commits what is queued, if the store can be written.
  void stop() { thread_ = {}; }
  // Commits the oldest changes on this thread. Only for the writer's own thread, or for a test that does not
  // start the writer.
  void commit_next();

  // Replies on the writer's thread, once the change is on disk or is refused.
  template <class T>
  void write(std::function<T(Transaction&)> change, Reply<T> reply);
  // As write, but blocks the calling thread. Throws the Refusal.
  void write_and_wait(Change change);
  // The change is kept and tried again until it is on disk, even if it throws. Changes with the same subject
  // are applied in order, and a change that throws holds up no other subject.
  void write_eventually(std::string subject, Change change) {
    enqueue({.change = std::move(change), .subject = std::move(subject)});
  }

  bool healthy() const { return healthy_; }

 private:
  struct Queued {
    Change change;
    std::function<void(const std::optional<Refusal>&)> finished;  // Null if nobody waits.
    std::optional<Refusal> refusal;
    std::string subject;  // Only if nobody waits.
  };

  void enqueue(Queued queued);
  void run(const std::stop_token& stop);
  bool apply_all(std::deque<Queued>& batch, Transaction& transaction);
  void commit(std::deque<Queued>& batch);
  void postpone(Queued queued);
  void requeue_postponed();
  void put_back(std::deque<Queued>& batch, const StoreFailure& failure);

  StoreWriter& store_;  // Only the writer's thread uses the store.
  std::atomic<bool> healthy_ = true;
  ProblemLog problems_;
  // Only the writer's thread uses these members. By subject: a change that threw, and the changes that came
  // after it.
  std::map<std::string, std::vector<Queued>> postponed_;
  Duration retry_pause_{};
  SteadyTime retry_at_;

  std::mutex mutex_;  // Guards queue_ and someone_waits_.
  std::condition_variable_any wake_;
  std::deque<Queued> queue_;
  bool someone_waits_ = false;

  std::jthread thread_;
};

template <class T>
void Writer::write(std::function<T(Transaction&)> change, Reply<T> reply) {
  const auto result = std::make_shared<T>();
  auto make = [result, change = std::move(change)](Transaction& transaction) {
    *result = change(transaction);
  };
  auto finished = [result, reply = std::move(reply)](const std::optional<Refusal>& refusal) {
    if (refusal) return reply(tl::unexpected(*refusal));
    reply(std::move(*result));
  };
  enqueue({std::move(make), std::move(finished)});
}

}  // namespace besd
