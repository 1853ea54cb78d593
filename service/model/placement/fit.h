// These functions say whether and where a job fits. Only what is allocated decides the fit; measured load
// plays no part.
#pragma once

#include "dynattrs/model/node_query.h"
#include "service/model/activity/job_spec.h"

namespace besd {

enum class Constraint {
  scheduled,
  partition,
  host,
  os,
  architecture,
  speed,
  network,
  trait,
  state,
  exclusive,
  processors,
  memory,
  virtual_memory,
  resource,
  node_count,
  reservation,
  partition_state,
  access,
  time_limit,
  size_limit,
  scheduler,
  queue
};
template <>
inline constexpr auto names_of<Constraint> = std::to_array<std::string_view>(
    {"scheduled",      "partition",  "host",       "os",          "architecture",    "speed",
     "network",        "trait",      "state",      "exclusive",   "processors",      "memory",
     "virtual-memory", "resource",   "node-count", "reservation", "partition-state", "access",
     "time-limit",     "size-limit", "scheduler",  "queue"});

enum class When { now, later, never };
template <>
inline constexpr auto names_of<When> = std::to_array<std::string_view>({"now", "later", "never"});

struct FailedConstraint {
  Constraint constraint = Constraint::scheduled;
  bool lasting = false;  // False if waiting can cure the failure.
  Count nodes = 0;
  std::string resource;  // For Constraint::resource, which resource is short: "gpu:a100".
};

// In seconds from now.
struct ExpectedWait {
  Count likely = 0;
  Count low = 0;
  Count high = 0;

  bool operator==(const ExpectedWait&) const = default;
};

struct Verdict {
  When when = When::never;
  std::vector<FailedConstraint> failures;  // A node counts for each constraint that it fails.
  std::optional<ExpectedWait> wait;        // Only for a job that fits later, and only if we can tell.
};

// How a job's processors and memory are laid over nodes.
struct Shape {
  MaybeCount nodes;  // Absent if the job takes as many nodes as it needs.
  Count processors = 1;
  Count least_processors_per_node = 1;
  Count memory_per_node = 0;
  Count memory_per_processor = 0;  // Only where the number of nodes is open.
};

struct Fit {
  Verdict verdict;
  Nodes nodes;  // The nodes that could take their part of the job now.
};

// What a partition adds to a job's own needs. Each of the partition's nodes fails the constraints that are
// listed.
struct Conditions {
  std::vector<Constraint> lasting;
  std::vector<Constraint> passing;
  Time ends_by = Time::max();  // A reservation that begins before this time keeps the job from starting now.
  MaybeCount most_nodes;
  bool takes_all_memory = false;
};

// A job that states only a total stays on one node if any node could hold the job.
Shape shape_of(const Requirements& needs, const Nodes& nodes);
// Over as many nodes as the job turns out to need.
Shape spread_shape(const Requirements& needs);
Fit find_fit(const Requirements& needs, const Nodes& nodes, const Conditions& conditions = {});
// The nodes that could take their part of the job now, if they had no other jobs.
Nodes nodes_if_empty(const Requirements& needs, const Shape& shape, const Nodes& nodes,
                     const Conditions& conditions);
// Quick when the answer is yes.
bool could_ever_fit(const Requirements& needs, const Nodes& nodes);
// Whether the node is of the kind that the job asks for, whatever the node's size.
bool suits(const Requirements& needs, const Node& node);
// How many of each of the node's resources the job would take: named models first, then any.
std::optional<std::vector<Count>> take_resources(const std::vector<Resource>& needed,
                                                 const std::vector<Resource>& present,
                                                 const std::vector<Count>& allocated);
// "3 nodes with too few processors; 1 node without a trait".
std::string explain(const Verdict& verdict);
// "about 10m (2m to 1h)".
std::string explain(const ExpectedWait& wait);
// Why a job that can never fit is refused: what the job asks for, and what stands in the way.
std::string explain_never(const Requirements& needs, const Nodes& nodes);
std::string explain_never(const Requirements& needs, const Verdict& verdict);

}  // namespace besd
