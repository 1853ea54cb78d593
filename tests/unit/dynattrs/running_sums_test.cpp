#include <rapidcheck.h>

#include "service/formats/json/json_view.h"
#include "tests/unit/support/random_nodes.h"
#include "tests/unit/support/unit.h"

TEST(sums_that_are_kept_up_equal_sums_made_anew) {
  CHECK(rc::check([] {
    NodeCache cache(10ms);
    const NodeQuery query{.compaction = Compaction{}, .status = true};
    for (SteadyTime now; now < SteadyTime(60ms); now += Duration(below(4))) {
      change_a_node(cache, now);
      if (below(3) == 0) continue;
      const Overview kept = cache.overview(query, now);
      const auto nodes = cache.snapshot();
      RC_ASSERT(kept.node_count == nodes->size());
      RC_ASSERT(node_json(kept.cluster) == node_json(view_of_cluster(*nodes, query, now)));
      const auto groups = group_nodes(select_nodes(*nodes, query));
      RC_ASSERT(kept.groups.size() == groups.size());
      for (size_t i = 0; i < groups.size(); ++i)
        RC_ASSERT(node_json(kept.groups[i]) == node_json(view_of(groups[i], query, now)));
    }
  }));
}
