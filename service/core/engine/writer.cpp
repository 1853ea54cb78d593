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
    wake_.wait(lock, stop, [this] { return !queue_.empty(); });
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
  for (Queued& queued : batch) {
    try {
      if (!queued.refusal) queued.change(transaction);
    } catch (const StoreFailure&) {
      throw;
    } catch (const Refusal& refusal) {
      queued.refusal = refusal;
    } catch (const std::exception& error) {
      log_error("a change to the store failed: {}", error.what());
      queued.refusal = Refusal(Refusal::internal, error.what());
      return false;
    }
  }
  return true;
}

void Writer::commit(std::deque<Queued>& batch) {
  Transaction transaction{store_};
  store_.begin();
  while (!apply_all(batch, transaction)) {
    // The others start again without the one that failed.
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
  for (const Queued& queued : batch) {
    if (queued.finished) queued.finished(queued.refusal);
  }
}

// Whoever waits is refused. The rest stay queued, in their order.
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
