#include "service/core/engine/writer.h"

#include "service/model/activity/refusal.h"

namespace besd {

Writer::Writer(StoreWriter& store)
    : store_(store), thread_([this](const std::stop_token& stop) { run(stop); }) {}

void Writer::write(Change change) {
  const auto outcome = std::make_shared<std::promise<void>>();
  auto done = outcome->get_future();
  enqueue({std::move(change), outcome});
  done.get();
}

void Writer::write_eventually(Change change) { enqueue({std::move(change)}); }

void Writer::enqueue(Queued queued) {
  {
    const std::lock_guard lock(mutex_);
    someone_waits_ = someone_waits_ || queued.outcome != nullptr;
    queue_.push_back(std::move(queued));
  }
  wake_.notify_one();
}

void Writer::run(const std::stop_token& stop) {
  constexpr size_t largest_batch = 1000;
  while (true) {
    std::deque<Queued> batch;
    {
      std::unique_lock lock(mutex_);
      if (!healthy_) wake_.wait_for(lock, stop, std::chrono::seconds(1), [this] { return someone_waits_; });
      wake_.wait(lock, stop, [this] { return !queue_.empty(); });
      if (stop.stop_requested() && (queue_.empty() || !healthy_)) return;
      for (; !queue_.empty() && batch.size() < largest_batch; queue_.pop_front())
        batch.push_back(std::move(queue_.front()));
    }
    try {
      commit(batch);
    } catch (const StoreFailure& failure) {
      store_.roll_back();
      put_back(batch, failure);
    }
  }
}

void Writer::commit(std::deque<Queued>& batch) {
  Transaction transaction{store_};
  store_.begin();
  for (size_t next = 0; next < batch.size();) {
    Queued& queued = batch[next++];
    try {
      if (!queued.error) queued.change(transaction);
    } catch (const StoreFailure&) {
      throw;
    } catch (const Refusal&) {
      queued.error = std::current_exception();
    } catch (const std::exception& error) {
      // It may have written half of its work, so the others start again without it.
      log_error("a change to the store failed: {}", error.what());
      queued.error = std::current_exception();
      store_.roll_back();
      store_.begin();
      transaction.after_commit.clear();
      next = 0;
    }
  }
  if (store_.commit()) {
    healthy_ = true;
    problems_.worked("store");
  }
  for (const auto& effect : transaction.after_commit) effect();
  for (const Queued& queued : batch) {
    if (queued.outcome)
      queued.error ? queued.outcome->set_exception(queued.error) : queued.outcome->set_value();
  }
}

void Writer::put_back(std::deque<Queued>& batch, const StoreFailure& failure) {
  healthy_ = false;
  problems_.failed("store",
                   fmt::format("cannot be written ({}); refusing changes until it can", failure.what()));
  const std::lock_guard lock(mutex_);
  queue_.insert(queue_.begin(), std::make_move_iterator(batch.begin()), std::make_move_iterator(batch.end()));
  for (const Queued& queued : queue_) {
    if (!queued.outcome) continue;
    queued.outcome->set_exception(std::make_exception_ptr(
        Refusal(Refusal::unavailable,
                fmt::format("the store cannot be written ({}), so nothing was changed; try again later",
                            failure.what()))));
  }
  std::erase_if(queue_, [](const Queued& queued) { return queued.outcome != nullptr; });
  someone_waits_ = false;
}

}  // namespace besd
