#include "common/json.h"
#include "dynattrs/model/metrics.h"
#include "dynattrs/report/report.h"

namespace besd {

namespace {

Json inventory_json(const Inventory& inventory) {
  Json out{{"traits", inventory.traits}, {"resources", Json::array()}};
  put(out, "architecture", unless_empty(inventory.architecture));
  put(out, "os", unless_empty(inventory.os));
  put(out, "os_version", unless_empty(inventory.os_version));
  put(out, "processors", inventory.processors);
  put(out, "processor_hz", inventory.processor_hz);
  put(out, "network_bits_per_second", inventory.network_bits_per_second);
  put(out, "memory_bytes", inventory.memory_bytes);
  put(out, "swap_bytes", inventory.swap_bytes);
  if (!inventory.partitions.empty()) out["partitions"] = inventory.partitions;
  for (const Resource& resource : inventory.resources) {
    Json& item = out["resources"].emplace_back(Json{{"kind", resource.kind}, {"count", resource.count}});
    put(item, "model", unless_empty(resource.model));
    put(item, "memory_bytes", resource.memory_bytes);
  }
  return out;
}

Json sample_json(const Sample& sample) {
  Json out = Json::object();
  for (const ProcessorUse& processor : sample.processors) {
    out["processors"].push_back(
        {{"number", processor.number}, {"utilization", round_measure(processor.utilization)}});
  }
  for_each_probed_metric(
      [&](const auto& metric) { put(out, metric.probed.report_key, sample.*metric.probed.value); });
  if (sample.memory_free_source) out["memory_free_source"] = name_of(*sample.memory_free_source);
  for (const ResourceUse& use : sample.resources) {
    Json& item = out["resources"].emplace_back(Json{{"kind", use.kind}});
    put(item, "model", unless_empty(use.model));
    put(item, "utilization", use.utilization);
    put(item, "memory_used_bytes", use.memory_used_bytes);
  }
  return out;
}

}  // namespace

std::string write_report(const Report& report, int indent) {
  Json out = Json::object();
  if (report.inventory) out["inventory"] = inventory_json(*report.inventory);
  if (report.sample) out["sample"] = sample_json(*report.sample);
  return json_text(out, indent);
}

}  // namespace besd
