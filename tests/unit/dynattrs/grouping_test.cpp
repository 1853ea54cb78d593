#include <fmt/format.h>
#include <rapidcheck.h>

#include "dynattrs/cache/node_cache.h"
#include "dynattrs/model/device_models.h"
#include "dynattrs/model/hostlist.h"
#include "dynattrs/model/view.h"
#include "tests/unit/support/random_nodes.h"
#include "tests/unit/support/unit.h"

namespace {

void add_random_node(NodeCache& cache, const std::string& name) {
  Inventory inventory{.processors = 4 + 4 * below(2),
                      .memory_bytes = 10000 + below(300),
                      .traits = below(2) > 0 ? Strings{"t"} : Strings{}};
  if (below(3) > 0) inventory.processor_hz = 10000 + below(150);
  if (below(2) > 0) inventory.resources = {{"gpu", below(2) > 0 ? "a" : "b", 2}};
  const SteadyTime taken(Duration(below(20)));
  const Sample sample{.processors = {{0, static_cast<float>(below(101)) / 100}},
                      .memory_free_bytes = below(10000)};
  cache.report(name, {inventory, sample}, taken);
  cache.schedule(name, inventory, {static_cast<NodeState>(below(3)), below(5), below(10000), {below(3)}});
}

void assert_group_is_its_members(const NodeGroup& group, SteadyTime now) {
  const NodeQuery query{.status = true};
  const Totals sums = view_of(group, query, now).group_status.value().totals;
  for (const auto field : {&Totals::processors_configured, &Totals::processors_allocated,
                           &Totals::processors_available, &Totals::memory_configured,
                           &Totals::memory_unallocated, &Totals::memory_used, &Totals::memory_free}) {
    MaybeCount sum;
    for (const Node* node : group.members) {
      if (const auto value = view_of(*node, query, now).status.value().totals.*field)
        sum = sum.value_or(0) + *value;
    }
    RC_ASSERT(((sums.*field) == sum));
  }
  double busy = 0;
  Count gpus = 0;
  for (const Node* node : group.members) {
    const Inventory& has = *node->inventory;
    RC_ASSERT(has.traits == group.description.traits && has.resources == group.description.resources &&
              has.processors == group.description.processors);
    for (const auto field : {&Inventory::memory_bytes, &Inventory::processor_hz}) {
      RC_ASSERT(((has.*field) >= (group.description.*field)) &&
                100 * (has.*field).value_or(0) <= 101 * (group.description.*field).value_or(0));
    }
    busy += node->totals_at(now).processors_busy.value_or(0);
    for (const ResourceTotals& resource : node->totals.resources) gpus += resource.available.value();
  }
  RC_ASSERT(std::abs(sums.processors_busy.value_or(0) - busy) < 1e-6);
  RC_ASSERT(gpus == (sums.resources.empty() ? 0 : sums.resources[0].available.value()));
}

}  // namespace

TEST(groups_expand_to_the_nodes_and_sum_to_their_sums) {
  CHECK(rc::check([] {
    NodeCache cache(10ms);
    for (Count i = below(200); i > 0; --i) add_random_node(cache, fmt::format("n{}", i));
    const auto snapshot = cache.snapshot();
    const Nodes nodes = select_nodes(*snapshot, {.compaction = static_cast<Compaction>(below(3))});
    Nodes expanded;
    for (const NodeGroup& group : group_nodes(nodes)) {
      expanded.insert(expanded.end(), group.members.begin(), group.members.end());
      assert_group_is_its_members(group, SteadyTime(20ms));
    }
    std::ranges::sort(expanded, {}, &Node::name);
    RC_ASSERT(expanded == nodes);
  }));
}

TEST(like_machines_are_one_group_whatever_their_load) {
  NodeCache cache(10ms);
  const auto before = cache.snapshot();
  for (Count i = 0; i < 3000; ++i)
    cache.schedule(fmt::format("n{}", i), {.processors = 8, .memory_bytes = (Count{64} << 30) + (i << 12)},
                   {.processors = i % 9});
  const auto snapshot = cache.snapshot();
  const auto groups = group_nodes(select_nodes(*snapshot, {}));
  CHECK(groups.size() == 1 && groups[0].description.memory_bytes == Count{64} << 30);
  CHECK(before->empty());
}

TEST(hostlists_keep_width_and_suffix) {
  CHECK_TEXT(join(expand_hostlist("n[09-10], b[05,02]n3,a,b[001,003],c"), " "),
             "n09 n10 b05n3 b02n3 a b001 b003 c");
  CHECK_TEXT(compress_hostlist({"n9", "n10", "n011", "x", "r1-ib", "r2-ib"}), "n[9-10,011],r[1-2]-ib,x");
  CHECK_HAS(error_of([] { expand_hostlist("n[0-18446744073709551615]"); }), "too many");
  CHECK_HAS(error_of([] { expand_hostlist("n[2-1]"); }), "rising");
}

TEST(compressing_then_expanding_gives_the_same_set) {
  CHECK(rc::check([] {
    std::set<std::string> names;
    for (Count i = below(60); i > 0; --i)
      names.insert(fmt::format("{}{:0{}}{}", std::array{"", "n", "r2n"}.at(below(3)), below(120),
                               1 + below(3), below(3) > 0 ? "" : "-ib"));
    const Strings again = expand_hostlist(compress_hostlist({names.begin(), names.end()}));
    RC_ASSERT(again.size() == names.size() && std::set(again.begin(), again.end()) == names);
  }));
}

TEST(a_hostlist_for_slurm_has_brackets_only_at_the_end) {
  CHECK_TEXT(compress_hostlist({"a1b", "a2b", "c1", "c2"}, Brackets::only_at_the_end), "a1b,a2b,c[1-2]");
}

TEST(a_model_is_named_by_its_words) {
  CHECK(names_model("A100", "nvidia_a100-sxm4-40gb") && names_model("t4", "tesla_t4"));
  CHECK(!names_model("a10", "nvidia_a100-sxm4-40gb") && !names_model("a100-80gb", "nvidia_a100-sxm4-40gb"));
  CHECK(!names_model("a100", "nvidia_a100_3g.20gb"));
}
