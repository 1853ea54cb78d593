// What a filter found, from one transaction of the store and one snapshot of the nodes. Its lists are kept
// as ids and pointers, and made into text piece by piece as they are sent. One thread reads it at a time.
#pragma once

#include <functional>

#include "service/model/filter/activity_query.h"
#include "service/model/filter/attributes.h"
#include "service/model/use/use_view.h"

namespace besd {

struct FilterAnswer : Attributes {
  SteadyTime now;

  std::vector<ListedActivity> activities;
  bool with_requests = false;
  // If the filter asked for waste, a summary has the usage so far. That changes though its activity does not.
  unsigned waste_asked_for = 0;
  // Gives a listed activity as it was when it was listed. If the client is slow and the store is busy, it
  // gives it as it is now, and nothing if it has been removed. Null unless the filter asked for summaries.
  std::function<std::optional<Activity>(ActivityId)> summary_of;

  std::shared_ptr<const Snapshot> snapshot;
  NodeQuery node_query;
  Nodes nodes;  // Empty if they were grouped.
  std::vector<NodeGroup> groups;
  std::optional<std::set<ActivityId>> visible_activities;  // Absent if the caller sees all.
  std::optional<std::map<std::string, std::vector<PastStatus>>> histories;

  size_t resource_count() const { return nodes.size() + groups.size(); }
  NodeView resource(size_t index) const;
  // Equal whenever resource(index) is. Nothing if the view is not worth keeping, or is this caller's alone.
  MaybeCount resource_stamp(size_t index) const;
  MaybeCount summary_stamp(const ListedActivity& listed) const;
};

}  // namespace besd
