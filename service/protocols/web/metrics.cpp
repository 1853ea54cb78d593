#include "service/protocols/web/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

namespace besd {

namespace {

// Gauges are made anew for each scrape, so that an unknown value is absent and not an old value.
class Scrape {
 public:
  template <class Number>
  void set(const char* name, const char* help, const std::optional<Number>& value,
           const prometheus::Labels& labels = {}) {
    if (value)
      prometheus::BuildGauge().Name(name).Help(help).Register(registry).Add(labels).Set(
          static_cast<double>(*value));
  }
  void set(const char* name, const char* help, size_t value, const prometheus::Labels& labels = {}) {
    set(name, help, std::optional(value), labels);
  }

  prometheus::Registry registry;
};

void add_capacity(Scrape& scrape, const Snapshot& snapshot, SteadyTime now) {
  TotalsSum sum;
  std::map<std::string, size_t> by_state;
  for (const auto state : names_of<NodeState>) by_state[std::string(state)] = 0;
  size_t stale = 0;
  for (const auto& node : snapshot) {
    sum.add(*node, now);
    ++by_state[node->allocation ? name_of(node->allocation->state) : "Unknown"];
    if (node->lacks_report(now)) ++stale;
  }
  for (const auto& [state, count] : by_state)
    scrape.set("besd_nodes", "Nodes, by state.", count, {{"state", state}});
  scrape.set("besd_nodes_stale", "Nodes that have an agent, and no recent report from it.", stale);
  scrape.set("besd_nodes_measured", "Nodes that the measured sums cover.", sum.nodes_measured());
  const Totals totals = sum.result();
  for_each_row(node_metrics, [&](const auto& metric) {
    const Gauge& gauge = metric.gauge;
    if (gauge.name == nullptr) return;
    prometheus::Labels labels;
    if (gauge.status != nullptr) labels["status"] = gauge.status;
    scrape.set(gauge.name, gauge.help, totals.*metric.total, labels);
  });
  for (const ResourceTotals& resource : totals.resources) {
    const prometheus::Labels model{{"kind", resource.kind}, {"model", resource.model}};
    scrape.set("besd_resource_utilization", "The mean over the measured devices, such as GPUs, from 0 to 1.",
               resource.utilization, model);
    scrape.set("besd_resources_busy", "The sum of the measured devices' utilisations.", resource.busy, model);
    scrape.set("besd_resource_memory_used_bytes", "Memory in use on the measured devices.",
               resource.memory_used, model);
    for (const auto& [status, value] : {std::pair("configured", MaybeCount(resource.configured)),
                                        {"allocated", resource.allocated},
                                        {"available", resource.available},
                                        {"measured", resource.measured}}) {
      scrape.set("besd_resources", "Counted resources, by kind and model.", value,
                 {{"kind", resource.kind}, {"model", resource.model}, {"status", status}});
    }
  }
}

void add_oddities(Scrape& scrape, const Health& health, SteadyTime now) {
  std::map<std::string, size_t> by_kind;
  for (const auto kind : names_of<Oddity>) {
    const bool can_tell = !health.blind_spots.has_old_allocations || kind == name_of(Oddity::silent);
    if (can_tell) by_kind[std::string(kind)] = 0;
  }
  for (const auto& node : *health.nodes) {
    for (const Oddity oddity : oddities_of(*node, health.blind_spots, now)) ++by_kind[name_of(oddity)];
  }
  for (const auto& [kind, count] : by_kind)
    scrape.set("besd_nodes_odd", "Nodes that need attention.", count, {{"kind", kind}});
}

void add_partitions(Scrape& scrape, const Snapshot& snapshot, SteadyTime now) {
  std::map<std::string, TotalsSum> sums;
  for (const auto& node : snapshot) {
    for (const auto& partition : node->inventory->partitions) sums[partition].add(*node, now);
  }
  for (const auto& [name, sum] : sums) {
    const Totals totals = sum.result();
    const auto with = [&partition = name](const char* status) {
      return prometheus::Labels{{"partition", partition}, {"status", status}};
    };
    constexpr const char* of_processors =
        "The processors of a partition's nodes. Busy ones are of the measured nodes.";
    scrape.set("besd_partition_processors", of_processors, totals.processors_configured, with("configured"));
    scrape.set("besd_partition_processors", of_processors, totals.processors_allocated, with("allocated"));
    scrape.set("besd_partition_processors", of_processors, totals.processors_available, with("available"));
    scrape.set("besd_partition_processors", of_processors, totals.processors_busy, with("busy"));
    Count gpus = 0;
    MaybeCount allocated;
    for (const ResourceTotals& resource : totals.resources) {
      if (resource.kind != "gpu") continue;
      gpus += resource.configured;
      if (resource.allocated) allocated = allocated.value_or(0) + *resource.allocated;
    }
    if (gpus == 0) continue;
    scrape.set("besd_partition_gpus", "The GPUs of a partition's nodes.", gpus, with("configured"));
    scrape.set("besd_partition_gpus", "The GPUs of a partition's nodes.", allocated, with("allocated"));
  }
}

// The whole cluster's series have names of their own, since a job may wait in several partitions.
void add_queue(Scrape& scrape, const std::string& partition, const QueueHealth& queue) {
  const auto set = [&](const char* name, const char* help, const auto& value,
                       prometheus::Labels labels = {}) {
    if (!partition.empty()) labels["partition"] = partition;
    scrape.set(fmt::format("besd_{}{}", partition.empty() ? "" : "partition_", name).c_str(), help, value,
               labels);
  };
  constexpr const char* of_jobs = "Jobs that run, and that are queued and not held.";
  set("jobs", of_jobs, queue.waiting_jobs, {{"state", "waiting"}});
  set("jobs", of_jobs, queue.running_jobs, {{"state", "running"}});
  set("waiting_processors", "What the waiting jobs ask for.", queue.waiting_processors);
  set("longest_wait_seconds", "How long the oldest waiting job has waited.",
      std::optional(in_seconds(queue.longest_wait)));
  constexpr const char* of_waits = "How long the jobs that started in the last day had waited.";
  set("wait_seconds", of_waits, queue.median_wait_seconds, {{"percentile", "50"}});
  set("wait_seconds", of_waits, queue.p90_wait_seconds, {{"percentile", "90"}});
}

}  // namespace

struct Metrics::Requests {
  prometheus::Registry registry;
  prometheus::Family<prometheus::Counter>& counts = prometheus::BuildCounter()
                                                        .Name("besd_requests_total")
                                                        .Help("Requests, by operation and HTTP status.")
                                                        .Register(registry);
  prometheus::Family<prometheus::Histogram>& times =
      prometheus::BuildHistogram()
          .Name("besd_request_duration_seconds")
          .Help("From a request's last byte to its reply's first.")
          .Register(registry);
  std::mutex mutex;  // Guards series.
  std::map<std::pair<std::string, int>, std::pair<prometheus::Counter*, prometheus::Histogram*>> series;
};

Metrics::Metrics(const Service& service, std::function<ServerGauges()> gauges)
    : service_(service), gauges_(std::move(gauges)), requests_(std::make_unique<Requests>()) {}

Metrics::~Metrics() = default;

void Metrics::count_request(const std::string& operation, int status, double seconds) {
  const std::lock_guard lock(requests_->mutex);
  auto& [count, time] = requests_->series[{operation, status}];
  if (count == nullptr) {
    count = &requests_->counts.Add({{"operation", operation}, {"code", std::to_string(status)}});
    time = &requests_->times.Add({{"operation", operation}}, prometheus::Histogram::BucketBoundaries{
                                                                 0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10});
  }
  count->Increment();
  time->Observe(seconds);
}

Route Metrics::route(WorkerPool& pool) const {
  const auto handle = [this](const SharedVisit& visit) {
    visit->respond(
        {.content_type = "text/plain; version=0.0.4; charset=utf-8", .body = render(visit->caller)});
  };
  return {.method = "GET",
          .pattern = "/metrics",
          .operation = "metrics",
          .handle = handle,
          .pool = &pool,
          .has_429 = false};
}

std::string Metrics::render(const Caller& caller) const {
  const Health health = service_.health(caller);
  const ServerGauges gauges = gauges_();
  Scrape scrape;
  for (const auto& [state, count] : health.activities)
    scrape.set("besd_activities", "Stored jobs, by state.", count, {{"state", name_of(state)}});
  add_capacity(scrape, *health.nodes, steady_now());
  add_oddities(scrape, health, steady_now());
  add_partitions(scrape, *health.nodes, steady_now());
  for (const auto& [partition, queue] : service_.queue_health(caller)) add_queue(scrape, partition, queue);
  scrape.set("besd_accounting_up", "0 if the scheduler's accounting could not be read the last time.",
             health.accounting_answers);
  scrape.set("besd_notices_waiting", "Notices that have not been sent yet.", health.notices_waiting);
  if (const auto& contact = health.scheduler) {
    scrape.set("besd_scheduler_up", "1 if the last poll of the scheduler was answered.",
               contact->reachable ? 1 : 0);
    scrape.set("besd_scheduler_poll_age_seconds", "Time since the scheduler last answered.",
               contact->age_seconds);
  }
  scrape.set("besd_accepting", "0 if an administrator has stopped new jobs.", health.accepting ? 1 : 0);
  scrape.set("besd_store_writable", "0 if the last write to the store failed.",
             health.store_writable ? 1 : 0);
  scrape.set("besd_history_writable", "0 if the nodes' status could not be recorded the last time.",
             health.history_writable ? 1 : 0);
  for (const auto& [folder, answers] : gauges.folders_answer) {
    scrape.set("besd_folder_up", "0 while the folder's file server does not answer.", answers ? 1 : 0,
               {{"folder", folder}});
  }
  scrape.set("besd_oidc_issuer_up", "0 if the keys of the issuer could not be fetched the last time.",
             gauges.issuer_answers);
  scrape.set("besd_connections", "Open connections.", gauges.connections);
  for (const auto& [kind, time] : gauges.expiries) {
    scrape.set("besd_certificate_expiry_timestamp_seconds", "The earliest expiry of each kind.",
               std::optional(time.time_since_epoch() / 1s), {{"kind", kind}});
  }
  scrape.set("besd_certificates_undated", "Issued by version 1.0, so their expiry is unknown.",
             gauges.undated_certificates);
  const prometheus::TextSerializer serializer;
  return serializer.Serialize(requests_->registry.Collect()) +
         serializer.Serialize(scrape.registry.Collect());
}

}  // namespace besd
