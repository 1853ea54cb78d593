#include "service/core/engine/writer.h"

#include <future>

#include "common/threads.h"

namespace besd {

void Writer::start() {
  thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
}

void Writer::write_and_wait(Change change) {
  const auto outcome = std::make_shared<std::promise<std::optional<Refusal>>>();
  auto finished = outcome->get_future();
  enqueue(
      {std::move(change), [outcome](const std::optional<Refusal>& refusal) { outcome->set_value(refusal); }});
  if (const auto refusal = finished.get()) throw Refusal(*refusal);
}

void Writer::enqueue(Queued queued) {
  {
    const std::lock_guard lock(mutex_);
    if (queued.finished) someone_waits_ = true;
    queue_.push_back(std::move(queued));
  }
  wake_.notify_one();
}

void Writer::run(const std::stop_token& stop) {
  name_this_thread("writer");
  while (true) {
    std::unique_lock lock(mutex_);
    // A failing disk is tried again each second, or at once for a client.
    if (!healthy_) wake_.wait_for(lock, stop, 1s, [this] { return someone_waits_; });
    const auto has_work = [this] { return !queue_.empty(); };
    if (postponed_.empty()) {
      wake_.wait(lock, stop, has_work);
    } else {
      wake_.wait_until(lock, stop, retry_at_, has_work);
    }
    if (stop.stop_requested() && (queue_.empty() || !healthy_)) return;
    lock.unlock();
    commit_next();
  }
}

void Writer::commit_next() {
  constexpr size_t largest_batch = 1000;
  std::deque<Queued> batch;
  {
    const std::lock_guard lock(mutex_);
    if (!postponed_.empty() && steady_now() >= retry_at_) requeue_postponed();
    while (!queue_.empty() && batch.size() < largest_batch) {
      batch.push_back(std::move(queue_.front()));
      queue_.pop_front();
    }
  }
  if (batch.empty()) return;
  while (true) {
    try {
      return commit(batch);
    } catch (const StoreFailure& failure) {
      store_.roll_back();
      if (!store_.draw_on_reserve()) return put_back(batch, failure);
    }
  }
}

// False if a change failed, and may have written half of its work.
bool Writer::apply_all(std::deque<Queued>& batch, Transaction& transaction) {
  std::set<std::string> failed_subjects;
  for (Queued& queued : batch) {
    const bool must_wait = postponed_.contains(queued.subject) || failed_subjects.contains(queued.subject);
    if (!queued.finished && must_wait)
      queued.refusal = Refusal(Refusal::internal, "an earlier change failed");
    try {
      if (!queued.refusal) queued.change(transaction);
    } catch (const StoreFailure&) {
      throw;
    } catch (const Refusal& refusal) {
      queued.refusal = refusal;
    } catch (const std::exception& error) {
      if (queued.finished) log_error("a change to the store failed: {}", error.what());
      queued.refusal = Refusal(Refusal::internal, error.what());
      return false;
    }
    if (!queued.finished && queued.refusal) failed_subjects.insert(queued.subject);
  }
  return true;
}

void Writer::commit(std::deque<Queued>& batch) {
  Transaction transaction{store_};
  store_.begin();
  while (!apply_all(batch, transaction)) {
    // The other changes start again without the change that failed.
    store_.roll_back();
    store_.begin();
    transaction.after_commit.clear();
  }
  const bool wrote = store_.commit();
  if (wrote) {
    healthy_ = true;
    problems_.worked("store");
  }
  for (const auto& effect : transaction.after_commit) effect();
  for (Queued& queued : batch) {
    if (queued.finished) {
      queued.finished(queued.refusal);
    } else if (queued.refusal) {
      postpone(std::move(queued));
    } else {
      problems_.worked("recording " + queued.subject);
    }
  }
}

void Writer::postpone(Queued queued) {
  problems_.failed("recording " + queued.subject, queued.refusal->what());
  if (postponed_.empty()) {
    // The pause grows only while changes keep failing.
    const bool has_failed_again = steady_now() < retry_at_ + retry_pause_;
    retry_pause_ = has_failed_again ? std::min<Duration>(2 * retry_pause_, 30s) : 250ms;
    retry_at_ = steady_now() + retry_pause_;
  }
  queued.refusal.reset();
  postponed_[queued.subject].push_back(std::move(queued));
}

// The caller holds the lock. These changes are older than any in the queue.
void Writer::requeue_postponed() {
  for (auto& [subject, changes] : std::exchange(postponed_, {}))
    queue_.insert(queue_.begin(), std::make_move_iterator(changes.begin()),
                  std::make_move_iterator(changes.end()));
}

// Whoever waits is refused. The other changes stay queued, in their order.
void Writer::put_back(std::deque<Queued>& batch, const StoreFailure& failure) {
  healthy_ = false;
  problems_.failed("store",
                   fmt::format("cannot be written ({}); refusing changes until it can", failure.what()));
  std::vector<Queued> refused;
  {
    const std::lock_guard lock(mutex_);
    std::ranges::move(queue_, std::back_inserter(batch));
    queue_.clear();
    for (Queued& queued : batch) {
      if (queued.finished) {
        refused.push_back(std::move(queued));
      } else {
        queued.refusal.reset();
        queue_.push_back(std::move(queued));
      }
    }
    someone_waits_ = false;
  }
  const Refusal refusal(
      Refusal::unavailable,
      fmt::format("the store cannot be written ({}), so nothing was changed; try again later",
                  failure.what()));
  for (const Queued& queued : refused) queued.finished(refusal);
}

}  // namespace besd
