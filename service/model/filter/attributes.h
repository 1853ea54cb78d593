// What the service and the client share of a filter's answer.
#pragma once

#include "dynattrs/model/view.h"
#include "service/model/activity/activity.h"
#include "service/model/activity/scheduler_contact.h"
#include "service/model/placement/fit.h"
#include "service/model/placement/partition.h"

namespace besd {

// All of a filter's answer but its two lists.
struct Attributes {
  bool accepting = true;
  Count total_activities = 0;
  Count total_nodes = 0;
  NodeView cluster;
  std::optional<SchedulerContact> scheduler;
  std::optional<Verdict> verdict;
  std::optional<std::vector<Partition>> partitions;
  std::optional<std::string> list_omitted;
  std::optional<std::string> next_cursor;
  std::optional<std::string> change_cursor;
  MaybeCount matched_activities;
  MaybeCount matched_nodes;
  std::optional<Time> at;       // When the nodes were as the answer shows them, if that time is not now.
  bool awaits_reports = false;  // The service has only just started, so some agents have yet to report.
};

}  // namespace besd
