#include "service/model/activity/lifecycle.h"

#include <rapidcheck.h>

#include "dynattrs/cache/node_cache.h"
#include "service/model/placement/rank.h"
#include "tests/unit/support/unit.h"

namespace {

const JobSpec plain_job{.executable = "x"};
const JobSpec job_with_every_step{
    .executable = "x", .transfers = {{"f", "file:/a", "file:/b"}}, .awaited_files = {"w"}};

const Event awaited{Event::awaited};
const Event staged_in{Event::staged_in};
const Event started{.kind = Event::started, .started_at = Time(2s), .nodes = "n1"};
const Event staged_out{Event::staged_out};
const Event cancel{Event::cancel};

Event exited(const Ending& ending) { return {Event::exited, Time(5s), ending}; }

Activity after(const JobSpec& spec, const std::vector<Event>& events) {
  Activity activity{.owner = {Owner::Kind::login, "ann"}, .submitted = Time(1s)};
  begin_lifecycle(activity, spec);
  for (const Event& event : events) apply(activity, event);
  return activity;
}

// "Running executing", with the reason's code if there is one.
std::string standing(const JobSpec& spec, const std::vector<Event>& events) {
  const Activity activity = after(spec, events);
  return std::string(
      trim(join({name_of(activity.state), name_of(activity.phase), activity.reason.code}, " ")));
}

}  // namespace

TEST(a_job_passes_through_each_of_its_phases) {
  const std::vector<std::pair<Event, const char*>> way{{awaited, "Running staging-in"},
                                                       {staged_in, "Running queued waiting"},
                                                       {started, "Running executing"},
                                                       {exited(Ending::exited(0)), "Running staging-out"},
                                                       {staged_out, "Finished ended"}};
  std::vector<Event> so_far;
  CHECK_TEXT(standing(job_with_every_step, so_far), "Pending awaiting-files waiting");
  for (const auto& [event, expected] : way) {
    so_far.push_back(event);
    CHECK_TEXT(standing(job_with_every_step, so_far), expected);
  }
}

TEST(an_end_records_what_the_back_end_said) {
  const Activity activity = after(plain_job, {started, exited(Ending::exited(3))});
  CHECK(activity.state == State::failed && activity.exit_code == 3 && activity.nodes == "n1");
  CHECK(activity.started == Time(2s) && activity.ended == Time(5s) && activity.usage.wall_time == 3s);
}

TEST(only_a_job_that_ran_stages_out_after_a_failure) {
  const auto ending_so = [](const Ending& ending) {
    return standing(job_with_every_step, {awaited, staged_in, exited(ending)});
  };
  CHECK_TEXT(ending_so(Ending::exited(3)), "Running staging-out exit-code");
  CHECK_TEXT(ending_so(Ending::failed(reason::start_failed, "")), "Failed ended start-failed");
  CHECK_TEXT(ending_so(Ending::failed(reason::lost, "")), "Failed ended lost");
  const Event no_input{Event::staged_in, Time(), Ending::failed(reason::staging, "")};
  CHECK_TEXT(standing(job_with_every_step, {awaited, no_input}), "Failed ended staging");
}

TEST(a_cancel_waits_for_the_executor_and_never_hides_a_result) {
  CHECK_TEXT(standing(job_with_every_step, {cancel}), "Cancelled ended");
  CHECK_TEXT(standing(plain_job, {started, cancel}), "Running executing");
  CHECK_TEXT(standing(plain_job, {started, cancel, exited(Ending::by_request())}), "Cancelled ended");
  CHECK_TEXT(standing(plain_job, {started, cancel, exited(Ending::exited(0))}), "Finished ended");
  CHECK_TEXT(standing(job_with_every_step, {awaited, cancel, staged_in}), "Cancelled ended");
}

TEST(a_state_never_goes_back_and_an_event_twice_is_as_once) {
  CHECK(rc::check([](bool awaits, bool stages, const std::vector<std::pair<std::uint8_t, bool>>& events) {
    const JobSpec spec{.executable = "x",
                       .transfers = std::vector<Transfer>(stages ? 1 : 0, {"f", "file:/a", "file:/b"}),
                       .awaited_files = Strings(awaits ? 1 : 0)};
    Activity activity{.owner = {Owner::Kind::login, "ann"}};
    begin_lifecycle(activity, spec);
    for (const auto& [kind, fails] : events) {
      const Event event{static_cast<Event::Kind>(kind % 7), Time(1ms), Ending::exited(fails ? 1 : 0)};
      const Activity before = activity;
      apply(activity, event);
      RC_ASSERT(activity == before ||
                (!before.has_ended() && activity.state >= before.state && activity.phase >= before.phase));
      RC_ASSERT(activity.state != State::failed || !activity.reason.code.empty());
      Activity again = activity;
      apply(again, event);
      RC_ASSERT(again == activity);
    }
  }));
}

TEST(allocation_decides_what_fits_and_load_only_ranks) {
  NodeCache cache(100s);
  const Inventory inventory{
      .processors = 4, .memory_bytes = 8, .resources = {{"gpu", "a", 1}, {"gpu", "b", 1}}};
  cache.schedule("busy", inventory, {}, Sample{.load_average = 4});
  cache.schedule("half", inventory, {.processors = 2, .resources = {1, 0}});
  const auto snapshot = cache.snapshot();
  Nodes nodes = select_nodes(*snapshot, {});
  CHECK_TEXT(find_fit({.processors = 4}, nodes).nodes.at(0)->name, "busy");
  CHECK(find_fit({.resources = {{"gpu", "", 1}, {"gpu", "a", 1}}}, nodes).nodes.size() == 1);
  for (const auto& [processors, when] : {std::pair(6, When::now), {7, When::later}, {9, When::never}})
    CHECK(find_fit({.processors = processors}, nodes).verdict.when == when);
  CHECK_TEXT(explain(find_fit({.memory_per_node = 9, .traits = {"t"}}, nodes).verdict),
             "2 nodes without a trait; 2 nodes with too little memory");
  rank_nodes(nodes, Policy::least_loaded, steady_now());
  CHECK_TEXT(nodes[0]->name, "half");
}
