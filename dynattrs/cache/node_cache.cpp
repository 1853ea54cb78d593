#include "dynattrs/cache/node_cache.h"

#include <utility>

#include <fmt/format.h>

#include "dynattrs/model/device_models.h"

namespace besd {

namespace {

// The scheduler decides what jobs can be given; the node knows the rest of its hardware best.
Inventory merge(const Inventory& scheduled, const Inventory& reported) {
  Inventory merged = reported;
  merged.processors = scheduled.processors;
  merged.memory_bytes = scheduled.memory_bytes;
  merged.partitions = scheduled.partitions;
  merged.resources = scheduled.resources;
  merged.traits.insert(merged.traits.end(), scheduled.traits.begin(), scheduled.traits.end());
  for (const auto field : {&Inventory::architecture, &Inventory::os, &Inventory::os_version}) {
    if ((merged.*field).empty()) merged.*field = scheduled.*field;
  }
  for (Resource& resource : merged.resources) {
    if (const Resource* seen = probed_entry_for(resource, scheduled.resources, reported.resources))
      resource.memory_bytes = seen->memory_bytes;
  }
  merged.normalise();
  return merged;
}

}  // namespace

void NodeCache::restore(const std::string& name, InventorySource source, const Inventory& inventory) {
  const std::lock_guard lock(mutex_);
  Entry& entry = entries_[name];
  set_inventory(name, entry, source, &inventory);
  publish(name, entry);
}

bool NodeCache::report(const std::string& name, Report report, SteadyTime now) {
  if (report.jobs && job_listener_) {
    auto idle_gpu_activities = job_listener_(name, *report.jobs);
    if (report.sample) report.sample->idle_gpu_activities = std::move(idle_gpu_activities);
  }
  auto sample = report.sample ? std::make_shared<const Sample>(std::move(*report.sample)) : nullptr;
  const std::lock_guard lock(mutex_);
  const auto known = entries_.find(name);
  if (!report.inventory && (known == entries_.end() || !known->second.reported)) return false;
  Entry& entry = known != entries_.end() ? known->second : entries_[name];
  if (report.inventory) set_inventory(name, entry, InventorySource::agent, &*report.inventory);
  if (sample) {
    entry.reported_sample = std::move(sample);
    entry.reported_at = now;
  }
  publish(name, entry);
  return true;
}

std::shared_ptr<const Inventory> NodeCache::reported_inventory(const std::string& name) const {
  const std::lock_guard lock(mutex_);
  const auto known = entries_.find(name);
  return known != entries_.end() ? known->second.reported : nullptr;
}

std::shared_ptr<const Inventory> NodeCache::inventory_of(const std::string& name) const {
  const std::lock_guard lock(mutex_);
  const auto known = entries_.find(name);
  return known != entries_.end() ? known->second.merged : nullptr;
}

void NodeCache::schedule(const std::string& name, const Inventory& inventory, const Allocation& allocation,
                         std::optional<Sample> sample, SteadyTime now) {
  const std::lock_guard lock(mutex_);
  Entry& entry = entries_[name];
  bool changed = set_inventory(name, entry, InventorySource::scheduler, &inventory);
  if (!entry.allocation || *entry.allocation != allocation) {
    entry.allocation = std::make_shared<const Allocation>(allocation);
    changed = true;
  }
  const bool shows_scheduled_sample = !entry.reported;
  if (shows_scheduled_sample && (sample || entry.scheduled_sample)) changed = true;
  entry.scheduled_at = now;
  entry.scheduled_sample = sample ? std::make_shared<const Sample>(std::move(*sample)) : nullptr;
  if (changed) publish(name, entry);
}

void NodeCache::keep_scheduled(const std::set<std::string>& names) {
  const std::lock_guard lock(mutex_);
  for (auto& [name, entry] : entries_) {
    if (!entry.scheduled || names.contains(name)) continue;
    set_inventory(name, entry, InventorySource::scheduler, nullptr);
    publish(name, entry);
  }
  std::erase_if(entries_, [](const auto& named) { return !named.second.merged; });
}

NodeCache::Forgotten NodeCache::forget(const std::string& name) {
  const std::lock_guard lock(mutex_);
  const auto known = entries_.find(name);
  if (known == entries_.end()) return Forgotten::unknown;
  Entry& entry = known->second;
  entry.reported_sample = nullptr;
  set_inventory(name, entry, InventorySource::agent, nullptr);
  publish(name, entry);
  if (entry.merged) return Forgotten::still_scheduled;
  entries_.erase(known);
  return Forgotten::gone;
}

void NodeCache::settle_membership() const {
  if (!std::exchange(membership_changed_, false)) return;
  sums_.reset();
  current_.clear();
  for (auto& [name, entry] : entries_) {
    entry.position = current_.size();
    current_.push_back(make_node(name, entry));
  }
}

std::shared_ptr<const Snapshot> NodeCache::snapshot() const {
  const std::lock_guard lock(mutex_);
  settle_membership();
  if (!published_) published_ = std::make_shared<const Snapshot>(current_);
  return published_;
}

Overview NodeCache::overview(const NodeQuery& query, SteadyTime now) const {
  const std::lock_guard lock(mutex_);
  settle_membership();
  if (!sums_) sums_.emplace(current_, now);
  return sums_->overview(current_, query, now);
}

bool NodeCache::set_inventory(const std::string& name, Entry& entry, InventorySource source,
                              const Inventory* inventory) {
  SharedInventory& slot = source == InventorySource::agent ? entry.reported : entry.scheduled;
  if (!slot && inventory == nullptr) return false;
  if (slot && inventory != nullptr && *slot == *inventory) return false;
  slot = inventory != nullptr ? std::make_shared<const Inventory>(*inventory) : nullptr;
  const bool was_listed = entry.merged != nullptr;
  merge_inventories(entry);
  if (was_listed != (entry.merged != nullptr)) membership_changed_ = true;
  if (listener_) listener_(name, source, inventory);
  return true;
}

void NodeCache::merge_inventories(Entry& entry) {
  entry.merged = entry.scheduled ? entry.scheduled : entry.reported;
  if (!entry.merged) return;
  if (entry.scheduled && entry.reported)
    entry.merged = std::make_shared<const Inventory>(merge(*entry.scheduled, *entry.reported));

  // A digest, since a table of classes would grow for as long as a node's traits keep changing.
  entry.hardware_class = std::hash<std::string>()(hardware_class_key(*entry.merged));
  const std::string key =
      fmt::format("{} {} {}", entry.hardware_class, entry.merged->memory_bytes.value_or(0),
                  entry.merged->processor_hz.value_or(0));
  for (auto [candidate, end] = shared_.equal_range(key); candidate != end;) {
    const SharedInventory existing = candidate->second.lock();
    if (existing && *existing == *entry.merged) {
      entry.merged = existing;
      return;
    }
    candidate = existing ? std::next(candidate) : shared_.erase(candidate);
  }
  shared_.emplace(key, entry.merged);
  if (shared_.size() > 4 * entries_.size())
    std::erase_if(shared_, [](const auto& keyed) { return keyed.second.expired(); });
}

std::shared_ptr<const Node> NodeCache::make_node(const std::string& name, const Entry& entry) const {
  static const auto unscheduled = std::make_shared<const Allocation>(Allocation{NodeState::unscheduled});
  Node node{.name = name,
            .inventory = entry.merged,
            .sample = entry.reported ? entry.reported_sample : entry.scheduled_sample,
            .allocation = entry.scheduled ? entry.allocation : unscheduled,
            .hardware_class = entry.hardware_class,
            .has_agent = entry.reported != nullptr};
  // A collector that has sent no sample is silent. A node that has no collector is not silent.
  node.stale_from = entry.reported ? SteadyTime::min() : SteadyTime::max();
  const SteadyTime sampled_at = entry.reported ? entry.reported_at : entry.scheduled_at;
  if (node.sample) node.stale_from = sampled_at + stale_after_;
  node.totals = compute_totals(*node.inventory, node.allocation.get(), node.sample.get(),
                               entry.reported ? entry.reported->memory_bytes : std::nullopt);
  return std::make_shared<const Node>(std::move(node));
}

void NodeCache::publish(const std::string& name, const Entry& entry) {
  published_ = nullptr;
  if (membership_changed_) return;
  std::shared_ptr<const Node> node = make_node(name, entry);
  const Node& old_node = *current_[entry.position];
  if (old_node.inventory != node->inventory) sums_.reset();
  if (sums_) sums_->replace(entry.position, old_node, *node);
  current_[entry.position] = std::move(node);
}

}  // namespace besd
