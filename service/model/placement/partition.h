// A partition is a set of nodes with rules of its own. A job runs within one partition.
#pragma once

#include "common/figure.h"
#include "dynattrs/model/node.h"

namespace besd {

// Down takes jobs and starts none. Draining starts the jobs already queued, and takes no more. Inactive does
// neither.
enum class PartitionState { up, down, draining, inactive };
template <>
inline constexpr auto names_of<PartitionState> =
    std::to_array<std::string_view>({"Up", "Down", "Draining", "Inactive"});

// A limit or a default that the partition does not have is absent.
struct PartitionFigures {
  MaybeCount node_count;
  MaybeCount processors;
  MaybeCount processors_available;  // Only in an answer, which counts them for the caller.
  MaybeCount max_seconds;
  MaybeCount default_seconds;
  MaybeCount min_nodes;
  MaybeCount max_nodes;
  MaybeCount max_processors_per_node;
  MaybeCount default_memory_per_processor;
  MaybeCount default_memory_per_node;
  MaybeCount max_memory_per_processor;
  MaybeCount max_memory_per_node;
  // The partition's queue. It is only in an answer to a caller who may list all jobs.
  MaybeCount running_jobs;
  MaybeCount waiting_jobs;
  MaybeCount waiting_processors;
  MaybeCount longest_wait_seconds;
  MaybeCount median_wait_seconds;
  MaybeCount p90_wait_seconds;
};

// Who may use a partition. An empty "allowed" list allows all.
struct PartitionAccess {
  bool root_only = false;
  bool needs_reservation = false;
  Strings allowed_groups;
  Strings allowed_projects;
  Strings denied_projects;
  Strings allowed_qualities;  // Of service.
  Strings denied_qualities;
};

struct Partition {
  std::string name;
  PartitionState state = PartitionState::up;
  bool is_default = false;
  bool gives_whole_nodes = false;
  bool open_to_caller = true;  // Only in an answer.
  std::string hostlist;
  PartitionFigures figures;
  PartitionAccess access;
};

// clang-format off
inline constexpr std::tuple partition_figures{
    Figure{&PartitionFigures::node_count,                   BESD_AS(nodeCount)},
    Figure{&PartitionFigures::processors,                   BESD_AS(processors)},
    Figure{&PartitionFigures::processors_available,         BESD_AS(processorsAvailable)},
    Figure{&PartitionFigures::max_seconds,                  BESD_AS(maxSeconds)},
    Figure{&PartitionFigures::default_seconds,              BESD_AS(defaultSeconds)},
    Figure{&PartitionFigures::min_nodes,                    BESD_AS(minNodes)},
    Figure{&PartitionFigures::max_nodes,                    BESD_AS(maxNodes)},
    Figure{&PartitionFigures::max_processors_per_node,      BESD_AS(maxProcessorsPerNode)},
    Figure{&PartitionFigures::default_memory_per_processor, BESD_AS(defaultMemoryPerProcessor)},
    Figure{&PartitionFigures::default_memory_per_node,      BESD_AS(defaultMemoryPerNode)},
    Figure{&PartitionFigures::max_memory_per_processor,     BESD_AS(maxMemoryPerProcessor)},
    Figure{&PartitionFigures::max_memory_per_node,          BESD_AS(maxMemoryPerNode)},
    Figure{&PartitionFigures::running_jobs,                 BESD_AS(runningJobs)},
    Figure{&PartitionFigures::waiting_jobs,                 BESD_AS(waitingJobs)},
    Figure{&PartitionFigures::waiting_processors,           BESD_AS(waitingProcessors)},
    Figure{&PartitionFigures::longest_wait_seconds,         BESD_AS(longestWaitSeconds)},
    Figure{&PartitionFigures::median_wait_seconds,          BESD_AS(medianWaitSeconds)},
    Figure{&PartitionFigures::p90_wait_seconds,             BESD_AS(p90WaitSeconds)},
};
// clang-format on

static_assert(row_count(partition_figures) == member_count<PartitionFigures>(),
              "give the new member of PartitionFigures a row in partition_figures");

}  // namespace besd
