#include "service/model/use/site_terms.h"

namespace besd {

namespace {

// A node that has since been retired gets the benefit of the doubt.
Count processors_per_core_of(const std::string& node, const SiteRules& rules) {
  const auto known = rules.processors_per_core.find(node);
  return known != rules.processors_per_core.end() ? known->second : rules.most_processors_per_core;
}

}  // namespace

void add_site_terms(Usage& usage, const std::string& node, const std::string& partition,
                    const SiteRules& rules) {
  if (!usage.processors) return;
  const Partition* known = rules.find_partition(partition);
  usage.gets_whole_nodes = rules.gives_whole_nodes || (known != nullptr && known->gives_whole_nodes);
  usage.most_memory_per_processor = rules.max_memory_per_processor;
  if (known != nullptr && known->figures.max_memory_per_processor)
    usage.most_memory_per_processor = known->figures.max_memory_per_processor;
  usage.processors_per_core = processors_per_core_of(node, rules);
  const std::int64_t asked = std::min(*usage.processors, usage.form.processors.value_or(0));
  usage.usable_processors = std::max(cores_of(usage), asked);
}

std::int64_t cores_of(const Usage& usage) {
  const std::int64_t per_core = std::max<std::int64_t>(1, usage.processors_per_core.value_or(1));
  return (usage.processors.value_or(0) + per_core - 1) / per_core;
}

Ceilings ceilings_in(const std::string& partition, const Snapshot& nodes, const SiteRules& rules) {
  Ceilings ceilings;
  const Partition* known = rules.find_partition(partition);
  for (const auto& node : nodes) {
    if (known == nullptr || contains(node->inventory->partitions, partition))
      ceilings.memory_per_node = std::max(ceilings.memory_per_node, node->inventory->memory_bytes);
  }
  if (known == nullptr) return ceilings;
  if (const MaybeCount most = known->figures.max_memory_per_node)
    ceilings.memory_per_node = std::min(*most, ceilings.memory_per_node.value_or(*most));
  if (const MaybeCount seconds = known->figures.max_seconds) ceilings.time = from_seconds(*seconds);
  return ceilings;
}

}  // namespace besd
