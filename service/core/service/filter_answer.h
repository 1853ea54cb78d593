// What a filter found, from one transaction of the store and one snapshot of the nodes. The answer's lists
// are kept as ids and pointers, and made into text chunk by chunk as they are sent. One thread reads the
// answer at a time.
#pragma once

#include <functional>
#include <span>

#include "service/model/filter/activity_query.h"
#include "service/model/filter/attributes.h"
#include "service/model/use/use_view.h"

namespace besd {

struct FilterAnswer : Attributes {
  SteadyTime now;

  std::vector<ActivityId> activities;
  bool with_requests = false;
  // If the filter asked for waste, a summary has the usage so far.
  unsigned waste_asked_for = 0;
  // Gives listed activities in order, as they were when they were listed. If the client is slow and the store
  // is busy, gives the activities as they are now, less any that were removed. Null unless the filter asked
  // for summaries.
  std::function<std::vector<Activity>(std::span<const ActivityId>)> read_summaries;

  std::shared_ptr<const Snapshot> snapshot;  // What `nodes` point into.
  NodeQuery node_query;
  Nodes nodes;  // Empty if the nodes were grouped.
  std::vector<NodeView> groups;
  std::optional<std::set<ActivityId>> visible_activities;  // Absent if the caller sees all.
  std::optional<std::map<std::string, std::vector<PastStatus>>> histories;

  size_t resource_count() const { return nodes.size() + groups.size(); }
  NodeView node(size_t index) const;
};

// Reads an answer's summaries ahead, many at a time.
class SummaryWindow {
 public:
  explicit SummaryWindow(std::shared_ptr<const FilterAnswer> answer) : answer_(std::move(answer)) {}

  // Ask for each index once, in order. Null if the activity has been removed since it was listed.
  Activity* summary_at(size_t index);

 private:
  std::shared_ptr<const FilterAnswer> answer_;
  std::vector<Activity> window_;
  size_t next_ = 0;  // In the window.
  size_t end_ = 0;   // The index of the first activity that has not been read.
};

}  // namespace besd
