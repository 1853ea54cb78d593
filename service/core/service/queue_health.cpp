#include "service/core/service/queue_health.h"

#include "service/model/use/tally.h"

namespace besd {

namespace {

constexpr Duration waits_counted_for = 24h;

}  // namespace

std::map<std::string, QueueHealth> Service::queue_health(const Caller& caller) const {
  authorize(caller, Action::read_metrics);
  return queue_health_of(*parts_.store.read(), *parts_.backend.site_rules(), parts_.visible_to(caller));
}

std::map<std::string, QueueHealth> queue_health_of(const StoreReader& store, const SiteRules& rules,
                                                   const Holdings& visible) {
  const Time now = current_time();
  std::map<std::string, QueueHealth> queues{{"", {}}};
  // Only the scheduler's own names, since a user can type any.
  for (const Partition& partition : rules.partitions) queues[partition.name];
  const auto for_each_queue = [&](const std::string& partitions, const auto& visit) {
    visit("");
    for (const auto name : words(partitions, ",")) {
      if (queues.contains(std::string(name))) visit(std::string(name));
    }
  };

  for (const Queue& queue : store.queues(visible)) {
    for_each_queue(queue.partitions, [&](const std::string& name) {
      QueueHealth& health = queues[name];
      health.waiting_jobs += queue.jobs;
      health.waiting_processors += queue.processors;
      health.longest_wait = std::max(health.longest_wait, now - queue.oldest);
    });
  }

  std::map<std::string, std::vector<float>> waits;
  const auto add_wait = [&](const Payer& payer, const Run& run) {
    if (!run.wait || run.started < now - waits_counted_for ||
        !visible.include(payer.owner_key, payer.account))
      return;
    for_each_queue(payer.partition, [&](const std::string& name) {
      waits[name].push_back(static_cast<float>(in_seconds(*run.wait)));
    });
  };
  const std::map<std::int64_t, Payer> payers = store.payers();
  store.for_each_ended_run(
      {now - waits_counted_for, now},
      [&](ActivityId /*id*/, std::int64_t payer, const Run& run) { add_wait(payers.at(payer), run); });
  store.for_each_running(now, [&](ActivityId /*id*/, const Payer& payer, const Run& run) {
    add_wait(payer, run);
    if (visible.include(payer.owner_key, payer.account))
      for_each_queue(payer.partition, [&](const std::string& name) { ++queues[name].running_jobs; });
  });
  for (auto& [name, seconds] : waits) {
    queues[name].median_wait_seconds = median_of(seconds);
    queues[name].p90_wait_seconds = quantile_of(seconds, 0.9);
  }
  return queues;
}

}  // namespace besd
