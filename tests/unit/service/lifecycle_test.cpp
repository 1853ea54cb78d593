#include "service/model/activity/lifecycle.h"

#include <rapidcheck.h>

#include "dynattrs/cache/node_cache.h"
#include "service/model/placement/rank.h"
#include "tests/unit/support/unit.h"

TEST(a_state_never_goes_back_and_an_event_twice_is_as_once) {
  CHECK(rc::check([](bool awaits, bool stages, const std::vector<std::pair<std::uint8_t, bool>>& events) {
    const JobSpec spec{.executable = "x",
                       .transfers = std::vector<Transfer>(stages ? 1 : 0, {"f", "file:/a", "file:/b"}),
                       .awaited_files = Strings(awaits ? 1 : 0)};
    Activity activity{.owner = {Owner::Kind::login, "ann"}};
    begin_lifecycle(activity, spec);
    for (const auto& [kind, fails] : events) {
      const Event event{static_cast<Event::Kind>(kind % 7), 1, Ending::exited(fails ? 1 : 0)};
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
  NodeCache cache(100);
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
  rank_nodes(nodes, Policy::least_loaded, 0);
  CHECK_TEXT(nodes[0]->name, "half");
}
