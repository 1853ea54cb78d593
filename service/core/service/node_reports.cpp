// What agents and administrators do to the node cache.
#include "dynattrs/report/report.h"
#include "service/core/service/service_parts.h"

namespace besd {

void persist_inventories(const Store& store, Writer& writer, NodeCache& nodes) {
  for (const StoredInventory& stored : store.read()->inventories()) {
    try {
      nodes.restore(stored.node, static_cast<InventorySource>(stored.source),
                    read_report(stored.inventory).inventory.value_or(Inventory{}));
    } catch (const std::runtime_error& error) {
      log_warning("the saved inventory of {} is skipped until it is reported again: {}", stored.node,
                  error.what());
    }
  }
  nodes.on_inventory_change(
      [&writer](const std::string& node, InventorySource source, const Inventory* inventory) {
        const StoredInventory stored{node, static_cast<int>(source),
                                     inventory != nullptr ? write_report({*inventory}) : ""};
        writer.write_eventually(
            "node " + node, [stored](Transaction& transaction) { transaction.store.save_inventory(stored); });
      });
}

bool Service::report_node(const Caller& caller, const std::string& node, std::string_view json) const {
  authorize_report(caller, node);
  if (!is_node_name(node))
    refuse_value("name", in_quotes(node) + " is no node name: use letters, digits, '.', '_' and '-'");
  NodeCache& nodes = parts_.nodes;
  Report report;
  try {
    report = read_report(json);
    const auto known = nodes.reported_inventory(node);
    if (!report.inventory && !known) return false;
    if (report.sample) check_sample_against(*report.sample, report.inventory ? *report.inventory : *known);
  } catch (const std::runtime_error& error) {
    throw Refusal(Refusal::invalid, error.what());
  }
  // Our clock, since the node's may be wrong.
  if (report.sample) report.sample->taken = current_time();
  if (report.inventory) report.inventory->partitions.clear();
  return nodes.report(node, std::move(report));
}

void Service::forget_node(const Caller& caller, const std::string& node,
                          const Reply<NodeCache::Forgotten>& reply) const {
  start_on(parts_.pools.changes, caller, reply, [&parts = parts_, caller, node, reply] {
    authorize(caller, Action::manage);
    const NodeCache::Forgotten result = parts.nodes.forget(node);
    if (result == NodeCache::Forgotten::unknown) return reply(result);
    audit(caller, "forget node " + node);
    // An empty change follows the cache's own change to the disk. If the write fails, the cache's change is
    // kept for later.
    const Reply<Done> saved = [result, reply](const Answer<Done>& /*either_way*/) { reply(result); };
    parts.writer.write<Done>([](Transaction& /*nothing*/) { return Done{}; },
                             replying_on(parts.pools.changes, caller, saved));
  });
}

}  // namespace besd
