#include "service/core/history/frame_sums.h"

#include "common/json.h"

namespace besd {

namespace {

void forget_allocations(Totals& totals) {
  totals.processors_allocated = totals.processors_available = std::nullopt;
  totals.memory_allocated = totals.memory_unallocated = std::nullopt;
  for (ResourceTotals& resource : totals.resources) resource.allocated = resource.available = std::nullopt;
}

template <class Number>
void read_known(const Json& object, const char* key, std::optional<Number>& value) {
  if (object.contains(key)) value = object[key].get<Number>();
}

}  // namespace

std::string stored_sums_of(const Snapshot& nodes, SteadyTime now, bool knows_allocations) {
  Totals totals = view_of_cluster(nodes, {.status = true}, now).group_status.value().totals;
  if (!knows_allocations) forget_allocations(totals);
  Json out{{"resources", Json::array()}};
  for_each_row(node_metrics, [&](const auto& metric) { put(out, metric.json_key, totals.*metric.total); });
  for (const ResourceTotals& resource : totals.resources) {
    Json& item = out["resources"].emplace_back(
        Json{{"kind", resource.kind}, {"model", resource.model}, {"all", resource.configured}});
    put(item, "taken", resource.allocated);
    put(item, "free", resource.available);
    put(item, "busy", resource.utilization);
    put(item, "measured", resource.measured);
    put(item, "busySum", resource.busy);
    put(item, "nodesMeasured", resource.nodes_measured);
  }
  for_each_figure_of(totals.coverage.value(),
                     [&](const char* name, Count value, auto /*in_wire*/) { out["coverage"][name] = value; });
  return json_text(out);
}

Totals totals_in_sums(const std::string& stored) {
  const Json sums = parse_json(stored);
  Totals totals;
  for_each_row(node_metrics,
               [&](const auto& metric) { read_known(sums, metric.json_key, totals.*metric.total); });
  for (const Json& item : sums.at("resources")) {
    ResourceTotals& resource =
        totals.resources.emplace_back(ResourceTotals{item.at("kind"), item.at("model"), item.at("all")});
    read_known(item, "taken", resource.allocated);
    read_known(item, "free", resource.available);
    read_known(item, "busy", resource.utilization);
    read_known(item, "measured", resource.measured);
    read_known(item, "busySum", resource.busy);
    read_known(item, "nodesMeasured", resource.nodes_measured);
  }
  // Version 1.1 recorded no coverage.
  if (!sums.contains("coverage")) return totals;
  for_each_figure_of(totals.coverage.emplace(), [&](const char* name, Count& value, auto /*in_wire*/) {
    value = sums["coverage"].at(name);
  });
  return totals;
}

}  // namespace besd
