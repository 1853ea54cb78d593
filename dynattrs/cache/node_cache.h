// Every node's latest records. Readers take an immutable snapshot and hold no lock while they use the
// snapshot; a writer holds the lock only to replace one node.
#pragma once

#include <functional>
#include <map>
#include <mutex>

#include "dynattrs/cache/running_sums.h"

namespace besd {

enum class InventorySource { agent, scheduler };

class NodeCache {
 public:
  // Told of each change that should survive a restart. Null means that the inventory is gone.
  using InventoryListener = std::function<void(const std::string& node, InventorySource, const Inventory*)>;

  // Given what each report says of jobs, on the reporter's thread. The listener returns
  // Sample::idle_gpu_activities.
  using JobListener = std::function<std::vector<std::int64_t>(const std::string& node, const JobSamples&)>;

  explicit NodeCache(Duration stale_after) : stale_after_(stale_after) {}

  // These three calls are for start-up, in this order, before any other thread has the cache.
  void restore(const std::string& name, InventorySource source, const Inventory& inventory);
  void on_inventory_change(InventoryListener listener) { listener_ = std::move(listener); }
  void on_job_samples(JobListener listener) { job_listener_ = std::move(listener); }

  // What the node's own collector said. False, and no change, if the node has never sent an inventory.
  bool report(const std::string& name, Report report, SteadyTime now = steady_now());
  std::shared_ptr<const Inventory> reported_inventory(const std::string& name) const;
  // What jobs can be given on the node, or null. Takes no snapshot.
  std::shared_ptr<const Inventory> inventory_of(const std::string& name) const;

  // What the scheduler says. The scheduler's sample is shown only for a node that has no collector.
  void schedule(const std::string& name, const Inventory& inventory, const Allocation& allocation,
                std::optional<Sample> sample = {}, SteadyTime now = steady_now());
  void keep_scheduled(const std::set<std::string>& names);

  // Drops what the node reported. The node stays while the scheduler lists the node.
  enum class Forgotten { gone, still_scheduled, unknown };
  Forgotten forget(const std::string& name);

  // Whether so little time has passed since the start that a node which has not reported may be well.
  bool awaits_first_reports(SteadyTime now) const { return now < started_ + stale_after_; }

  std::shared_ptr<const Snapshot> snapshot() const;
  // For a query that selects every node. Takes no snapshot.
  Overview overview(const NodeQuery& query, SteadyTime now) const;

 private:
  using SharedInventory = std::shared_ptr<const Inventory>;
  struct Entry {
    SharedInventory reported, scheduled, merged;
    Count hardware_class = 0;
    std::shared_ptr<const Sample> reported_sample, scheduled_sample;
    SteadyTime reported_at, scheduled_at;  // When reported_sample and scheduled_sample came.
    std::shared_ptr<const Allocation> allocation;
    size_t position = 0;
  };

  bool set_inventory(const std::string& name, Entry& entry, InventorySource source,
                     const Inventory* inventory);
  void merge_inventories(Entry& entry);
  std::shared_ptr<const Node> make_node(const std::string& name, const Entry& entry) const;
  void settle_membership() const;
  void publish(const std::string& name, const Entry& entry);

  const Duration stale_after_;
  const SteadyTime started_ = steady_now();
  InventoryListener listener_;
  JobListener job_listener_;

  mutable std::mutex mutex_;  // Guards all below.
  mutable std::map<std::string, Entry> entries_;
  // Equal inventories are shared, which saves memory and makes grouping cheap.
  std::multimap<std::string, std::weak_ptr<const Inventory>> shared_;
  mutable Snapshot current_;
  mutable std::optional<RunningSums> sums_;  // Absent after an inventory has changed, until someone asks.
  mutable bool membership_changed_ = false;
  mutable std::shared_ptr<const Snapshot> published_;  // Null after a change, until someone reads.
};

}  // namespace besd
