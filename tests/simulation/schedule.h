// One seeded run: a few jobs, a storm of troubles in random order, then calm until all has settled.
// At the end, what the store says of each job is compared with what really happened.
#pragma once

#include "tests/simulation/simulated_service.h"

namespace besd::simulation {

// A promise that the service broke.
struct Violation : std::runtime_error {
  using std::runtime_error::runtime_error;
};

class Schedule {
 public:
  // The store is emptied first.
  Schedule(World& world, StoreWriter& store);

  // Throws a Violation.
  void run();

 private:
  // What the client knows of a job that was acknowledged.
  struct Accepted {
    std::string folder;
    SteadyTime submitted_at;
    bool cancel_acknowledged = false;
    std::optional<int> runs_at_end;  // Set when the store says that it has ended.
    SteadyTime ended_at;
  };

  // schedule.cpp: making things happen.
  void take_ordinary_step();
  void make_trouble();
  void submit();
  void cancel();
  void start_service();
  void crash_service();
  void pause(Duration length);
  void end_outage();
  void settle();
  void note_end(const Job& job);

  // verdict.cpp: judging them.
  void judge();
  void judge_job(const Activity& activity, const Accepted& accepted);
  bool is_explained(const Activity& activity, const Accepted& accepted);

  World& world_;
  StoreWriter& store_;
  FakeScheduler scheduler_;
  FakeDispatcher dispatcher_;
  std::optional<SimulatedService> service_;  // Absent after a crash.
  std::map<ActivityId, Accepted> accepted_;
  size_t jobs_to_submit_ = 0;
  bool clock_was_stepped_ = false;
};

}  // namespace besd::simulation
