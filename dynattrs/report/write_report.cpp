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

Json jobs_json(const JobSamples& samples) {
  Json out{{"interval_ms", samples.interval.count()},
           {"sees_gpu_users", samples.sees_gpu_users},
           {"list", Json::array()}};
  for (const JobSample& job : samples.jobs) {
    Json& item = out["list"].emplace_back(Json{{"job", job.job}});
    put(item, "memory_bytes", job.memory_bytes);
    if (job.processor_time) {
      item["user_ms"] = job.processor_time->user.count();
      item["system_ms"] = job.processor_time->system.count();
      item["counts_from_start"] = job.counts_from_start;
      item["counter_id"] = job.counter_id;
    }
    put(item, "peak_memory_with_cache_bytes", job.peak_memory_with_cache_bytes);
    if (job.gpus.used == 0) continue;
    item["gpus_used"] = job.gpus.used;
    item["gpus_measured"] = job.gpus.measured;
    item["gpus_busy"] = job.gpus.busy;
    put(item, "gpu_memory_bytes", job.gpus.memory_bytes);
  }
  return out;
}

}  // namespace

std::string write_report(const Report& report, int indent) {
  Json out = Json::object();
  if (report.inventory) out["inventory"] = inventory_json(*report.inventory);
  if (report.sample) out["sample"] = sample_json(*report.sample);
  if (report.jobs) out["jobs"] = jobs_json(*report.jobs);
  return json_text(out, indent);
}

}  // namespace besd
