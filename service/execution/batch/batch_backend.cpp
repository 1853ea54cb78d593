#include "service/execution/batch/batch_backend.h"

namespace besd {

BatchBackend::BatchBackend(BatchSettings settings, std::unique_ptr<const BatchDriver> driver,
                           NodeCache& nodes, const RunnerClient& runner)
    : WithMailbox("batch-tracker", 100ms),
      settings_(std::move(settings)),
      driver_(std::move(driver)),
      nodes_(nodes),
      status_(clock_, settings_),
      dispatcher_(runner, [this] { wake(); }) {}

void BatchBackend::begin(EventSink& events) {
  tracker_.emplace(BatchParts{clock_, *driver_, dispatcher_, status_, settings_}, nodes_, events);
  for (const Order& order : take_orders()) tracker_->recover(order.job);
  WithMailbox::begin(events);
  // So that the first client sees the cluster, unless the scheduler is slow or down.
  status_.wait_for_first_poll(3s);
}

void BatchBackend::stop() {
  WithMailbox::stop();
  dispatcher_.stop();
  // A submit that was answered meanwhile is recorded, so that the next start need not look for the copy.
  dispatcher_.deliver();
}

void BatchBackend::work() {
  carry_out_orders([this](const Order& order) {
    if (order.kind == Order::start) tracker_->start(order.job);
    if (order.kind == Order::cancel) tracker_->cancel(order.job);
    if (order.kind == Order::hold) tracker_->hold(order.job);
    if (order.kind == Order::forget) tracker_->forget(order.id);
  });
  dispatcher_.deliver();
  tracker_->step();
}

}  // namespace besd
