// What every part of one simulated run shares: its seeded chance, its clocks and its record of events.
#pragma once

#include <map>
#include <random>

#include <fmt/format.h>

#include "common/clock.h"

namespace besd::simulation {

// What can go wrong. Each schedule has a random few of these, so that rare mixtures are tried too.
enum class Trouble {
  service_crash,
  lost_answer,
  scheduler_busy,
  scheduler_outage,
  refusal,
  long_pause,
  clock_step,
  folder_away,
  client_cancel,
  operator_cancel,
  node_failure,
  preemption,
  hidden_listing,
  outside_job,
  count
};

// Faults in the parts that the tracker relies on. The simulation must notice each.
enum class PlantedFault {
  none,
  script_ignores_claim,
  folder_is_not_closed,
  claim_is_not_seen,
  lost_answer_is_a_refusal
};

class World : public Clock {
 public:
  World(unsigned seed, PlantedFault fault)
      : planted(fault),
        has_scripts(seed % 5 == 0 || seed % 5 == 3),
        has_retries(seed % 10 == 3 || seed % 10 == 4),
        random_(seed) {}

  Time wall() const override { return wall_; }
  SteadyTime steady() const override { return steady_; }
  void pass(Duration length) {
    wall_ += length;
    steady_ += length;
  }
  void step_wall_clock(Duration by) { wall_ += by; }

  // The standard's distributions differ between libraries, and a seed must mean the same everywhere.
  size_t below(size_t limit) { return random_() % limit; }
  bool one_in(size_t times) { return below(times) == 0; }

  void allow(Trouble trouble) { allowed_ |= 1U << static_cast<unsigned>(trouble); }
  void calm_down() { allowed_ = 0; }
  bool strikes(Trouble trouble, size_t times) {
    const bool allowed = (allowed_ & (1U << static_cast<unsigned>(trouble))) != 0;
    return allowed && one_in(times);
  }

  // `what` is a literal, and is counted. The details are kept only for the story.
  void record(std::string_view what, std::string_view details = "") {
    ++counts[what];
    if (tells_story)
      story += fmt::format("{:>8} ms  {} {}\n", steady_.time_since_epoch() / 1ms, what, details);
  }

  const PlantedFault planted;
  const bool has_scripts;  // Beside plain commands.
  const bool has_retries;
  bool tells_story = false;
  std::string story;
  std::map<std::string_view, size_t> counts;

 private:
  std::mt19937 random_;
  unsigned allowed_ = 0;
  Time wall_ = from_unix_seconds(1'800'000'000);
  SteadyTime steady_;
};

}  // namespace besd::simulation
