// One life of the service: the real engine, writer and tracker, with no threads. To destroy it is to crash
// it, since whatever it had not committed goes with it.
#pragma once

#include <deque>

#include "service/core/engine/engine.h"
#include "service/execution/batch/tracker.h"
#include "tests/simulation/fake_dispatcher.h"

namespace besd::simulation {

constexpr Duration poll_interval = 5s;

class SimulatedService : private Backend {
 public:
  SimulatedService(World& world, StoreWriter& store, FakeDispatcher& dispatcher, EngineListener listener)
      : status_(world, settings_),
        writer_(store),
        engine_(writer_, *this, *this, world, std::move(listener)),
        tracker_({world, dispatcher, dispatcher, status_, settings_}, nodes_, engine_) {
    engine_.recover(store);
    recovering_ = false;
  }

  Engine& engine() { return engine_; }

  // What the writer's and the tracker's threads would do next.
  void commit() { writer_.commit_next(); }
  void step_tracker() {
    for (const auto& order : std::exchange(orders_, {})) order();
    tracker_.step();
  }

  bool tracks_nothing() const { return tracker_.tracked_count() == 0; }

 private:
  std::string name() const override { return "fake"; }
  void admit(const JobSpec& /*spec*/) const override {}
  void begin(EventSink& /*events*/) override {}
  void stop() override {}

  void start(std::shared_ptr<const Job> job) override {
    if (recovering_) return tracker_.recover(job);
    orders_.emplace_back([this, job] { tracker_.start(job); });
  }
  void cancel(std::shared_ptr<const Job> job) override {
    if (recovering_) return tracker_.recover(job);
    orders_.emplace_back([this, job] { tracker_.cancel(job); });
  }
  void forget(const Activity& activity) override {
    orders_.emplace_back([this, id = activity.id] { tracker_.forget(id); });
  }

  const BatchSettings settings_{.poll_interval = poll_interval, .sees_all_jobs = true};
  NodeCache nodes_{1h};
  SchedulerStatus status_;
  Writer writer_;
  Engine engine_;
  BatchTracker tracker_;
  std::deque<std::function<void()>> orders_;
  bool recovering_ = true;
};

}  // namespace besd::simulation
