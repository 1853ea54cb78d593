#include "tests/unit/support/random_nodes.h"

#include <fmt/format.h>
#include <rapidcheck.h>

namespace besd::testing {

namespace {

bool at_random() { return below(2) > 0; }

Inventory random_inventory() {
  Inventory inventory{.architecture = "x86_64", .processors = 8, .memory_bytes = 10000 + below(150)};
  if (at_random()) inventory.swap_bytes = below(2);
  if (at_random()) inventory.processor_hz = 10000 + below(50);
  if (at_random()) inventory.resources = {{"gpu", at_random() ? "a" : "b", 2}};
  if (below(4) == 0) inventory.partitions = {"main"};
  if (below(8) == 0) inventory.traits = {"<a&\"b>", "fast"};
  if (below(4) == 0) inventory.os = "LINUX";
  if (below(4) == 0) inventory.os_version = "6.1";
  if (below(4) == 0) inventory.network_bits_per_second = 1000;
  return inventory;
}

Sample random_sample() {
  Sample sample{.taken = from_unix_seconds(static_cast<std::int64_t>(below(2'000'000'000)))};
  if (at_random()) sample.processors = {{0, static_cast<float>(below(101)) / 100}, {1, 1}};
  if (at_random()) sample.load_average = static_cast<double>(below(50)) / (at_random() ? 1 : 10000);
  if (at_random()) sample.memory_free_bytes = below(10000);
  if (at_random()) sample.memory_free_source = static_cast<MemorySource>(below(2));
  if (at_random()) sample.resources = {{"gpu", "a", static_cast<double>(below(5)) / 4, 77}};
  sample.idle_gpu_activities.assign(below(2), 12);
  return sample;
}

Allocation random_allocation() {
  Allocation allocation{static_cast<NodeState>(below(3)), below(9), below(10000)};
  allocation.resources = {below(3)};
  for (Count i = below(3); i > 0; --i)
    allocation.activities.push_back(static_cast<std::int64_t>(1 + below(1000)));
  if (below(4) == 0) allocation.reason = {at_random() ? "a <fan>" : "a \"fan\"", "root", Time(5s)};
  return allocation;
}

}  // namespace

Count below(Count limit) { return *rc::gen::resize(100, rc::gen::inRange<Count>(0, limit)); }

void change_a_node(NodeCache& cache, SteadyTime now) {
  const std::string name = fmt::format("n{}", below(8));
  const auto known = cache.reported_inventory(name);
  // Most changes leave the inventory as it is, as on a real cluster.
  const Inventory inventory = known && below(10) > 0 ? *known : random_inventory();
  const Count kind = below(30);
  if (kind == 0) {
    cache.forget(name);
  } else if (kind < 10) {
    cache.schedule(name, inventory, random_allocation(), std::nullopt, now);
  } else {
    cache.report(name, {inventory, random_sample()}, now);
  }
}

}  // namespace besd::testing
