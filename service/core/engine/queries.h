// Everything that only reads: one store transaction and one node snapshot, never the scheduler.
#pragma once

#include "service/core/engine/access.h"
#include "service/core/engine/engine.h"
#include "service/model/filter/attributes.h"
#include "service/model/filter/filter.h"

namespace besd {

// Lists are kept as ids and pointers, and made into text piece by piece as they are sent.
struct FilterAnswer : Attributes {
  Time now = 0;

  std::shared_ptr<const StoreReader> store;
  std::vector<ListedActivity> activities;
  bool summaries = false;

  std::int64_t last_change = 0;

  std::shared_ptr<const Snapshot> snapshot;
  NodeQuery node_query;
  Nodes nodes;  // Empty if they were grouped.
  std::vector<NodeGroup> groups;

  std::optional<std::set<ActivityId>> visible_activities;  // Absent if the caller sees all.

  size_t resource_count() const { return nodes.size() + groups.size(); }
  NodeView resource(size_t index) const;
  // Equal whenever resource(index) is. Nothing if the view is not worth keeping, or is this caller's alone.
  MaybeCount resource_stamp(size_t index) const;
};

class Queries {
 public:
  explicit Queries(Engine& engine) : engine_(engine), parts_(engine.parts()) {}

  FilterAnswer filter(const Caller& caller, Filter filter) const;
  // If the filter asks to wait and nothing has changed yet: until when.
  std::optional<Time> wait_until(const Filter& filter, const FilterAnswer& answer, Time asked_at) const;

  // The activity, if the caller may do that to it.
  Activity permitted(const Caller& caller, Action action, const StoreReader& store, ActivityId id) const;
  bool private_listing() const;

 private:
  void list_activities(const Filter& filter, FilterAnswer& answer) const;
  void list_nodes(const Filter& filter, FilterAnswer& answer) const;
  void enforce_size(const Filter& filter, FilterAnswer& answer) const;

  Engine& engine_;
  const EngineParts& parts_;
};

}  // namespace besd
