// BESD_SCHEDULES=FIRST-LAST runs other seeds. A failure prints the story of the schedule that found it.
#include <cstdio>
#include <iostream>

#include "common/process.h"
#include "service/core/store/connection.h"
#include "service/core/store/schema.h"
#include "tests/simulation/schedule.h"
#include "tests/unit/support/unit.h"

namespace {

using namespace besd::simulation;

struct Trial {
  std::map<std::string_view, size_t> counts;
  std::optional<unsigned> failing_seed;
  std::string violation;
};

StoreWriter& shared_store() {
  static StoreWriter store = [] {
    auto connection = std::make_unique<Connection>(":memory:", SQLite::OPEN_READWRITE);
    migrate(*connection, store_migrations(), 0);
    return StoreWriter(std::move(connection));
  }();
  return store;
}

// Empty if every promise was kept. The tracker throws if it is asked for a move that it does not have.
std::string violation_in(World& world) {
  try {
    Schedule(world, shared_store()).run();
    return "";
  } catch (const std::exception& error) {
    return error.what();
  }
}

// Stops at the first schedule that breaks a promise.
Trial try_seeds(unsigned first, unsigned last, PlantedFault planted) {
  // The service would log every trouble of every schedule.
  CHECK(std::freopen("/dev/null", "w", stderr) != nullptr);
  Trial trial;
  for (unsigned seed = first; seed <= last && !trial.failing_seed; ++seed) {
    World world(seed, planted);
    trial.violation = violation_in(world);
    if (!trial.violation.empty()) trial.failing_seed = seed;
    for (const auto& [what, count] : world.counts) trial.counts[what] += count;
  }
  return trial;
}

std::string story_of(unsigned seed) {
  World world(seed, PlantedFault::none);
  world.tells_story = true;
  const std::string violation = violation_in(world);
  return fmt::format("{}seed {}: {}", world.story, seed, violation);
}

std::string violation_with(PlantedFault planted) { return try_seeds(1, 2000, planted).violation; }

}  // namespace

TEST(no_job_is_lost_or_run_twice) {
  std::string seeds = environment_value("BESD_SCHEDULES");
  if (seeds.empty()) seeds = "1-10000";
  const auto bounds = split(seeds, "-");
  Trial trial = try_seeds(std::stoul(std::string(bounds.front())), std::stoul(std::string(bounds.back())),
                          PlantedFault::none);
  if (trial.failing_seed) CPPUNIT_FAIL(story_of(*trial.failing_seed));

  std::cout << "\nSchedules " << seeds << ":\n";
  for (const auto& [what, count] : trial.counts) std::cout << fmt::format("{:>9} {}\n", count, what);
}

// In each, a cancel meets a copy that has claimed the folder and not yet written its name there.
TEST(rare_races_between_a_cancel_and_a_late_copy) {
  for (const unsigned seed : {56741U, 121721U, 244427U})
    CHECK_TEXT(try_seeds(seed, seed, PlantedFault::none).violation, "");
}

TEST(a_finished_job_whose_copy_lingers_through_a_crash_stays_finished) {
  CHECK_TEXT(try_seeds(250556, 250556, PlantedFault::none).violation, "");
}

TEST(the_schedules_meet_every_trouble_and_every_outcome) {
  Trial trial = try_seeds(1, 500, PlantedFault::none);
  for (const char* what : {"the service crashes",       "an answer is lost",
                           "a request arrives late",    "the scheduler is busy",
                           "the scheduler drops a job", "the scheduler purges ended jobs",
                           "the wall clock is stepped", "a folder is away",
                           "a folder is closed",        "a script finds its folder claimed",
                           "outcome: finished",         "outcome: exit code",
                           "outcome: cancelled",        "outcome: refused",
                           "outcome: killed",           "outcome: lost",
                           "outcome: preempted",        "the accounting is asked",
                           "a listing hides every job", "outcome: an outside job is shown",
                           "a script runs again",       "a script's result is noted",
                           "outcome: a retry"})
    CPPUNIT_ASSERT_MESSAGE(what, trial.counts[what] > 0);
}

TEST(a_script_that_ignores_the_claim_is_caught) {
  const std::string violation = violation_with(PlantedFault::script_ignores_claim);
  CHECK_HAS(violation, "a job ran");
}

TEST(a_folder_that_is_not_closed_is_caught) {
  const std::string violation = violation_with(PlantedFault::folder_is_not_closed);
  CHECK_HAS(violation, "a job ran after its activity had ended");
}

TEST(a_claim_that_is_not_seen_is_caught) {
  const std::string violation = violation_with(PlantedFault::claim_is_not_seen);
  CHECK_HAS(violation, "a job's end is not what happened");
}

TEST(a_driver_that_takes_a_lost_answer_for_a_refusal_is_caught) {
  const std::string violation = violation_with(PlantedFault::lost_answer_is_a_refusal);
  CHECK_HAS(violation, "a job's end is not what happened");
}
