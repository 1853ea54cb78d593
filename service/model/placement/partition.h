// A partition is a set of nodes with rules of its own. A job runs within one.
#pragma once

#include "common/tables.h"
#include "dynattrs/model/node.h"

namespace besd {

// Down takes jobs and starts none. Draining starts those that it has, and takes no more. Inactive does
// neither.
enum class PartitionState { up, down, draining, inactive };
template <>
inline constexpr auto names_of<PartitionState> =
    std::to_array<std::string_view>({"Up", "Down", "Draining", "Inactive"});

// A limit or a default that the partition does not have is absent.
struct PartitionFigures {
  MaybeCount node_count;
  MaybeCount processors;
  MaybeCount processors_available;  // Only in an answer, where it is for the caller.
  MaybeCount max_seconds;
  MaybeCount default_seconds;
  MaybeCount min_nodes;
  MaybeCount max_nodes;
  MaybeCount max_processors_per_node;
  MaybeCount default_memory_per_processor;
  MaybeCount default_memory_per_node;
  MaybeCount max_memory_per_processor;
  MaybeCount max_memory_per_node;
};

// Who may use a partition. An empty list of those allowed allows all.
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

template <class InWire>
struct PartitionFigure {
  MaybeCount PartitionFigures::* value;
  const char* name;  // In besd:PartitionStatus and in JSON.
  InWire in_wire;
};

template <class InWire>
constexpr PartitionFigure<InWire> figure(MaybeCount PartitionFigures::* value, const char* name,
                                         InWire in_wire) {
  return {value, name, in_wire};
}

#define BESD_AS(name) #name, [](auto& wire) -> auto& { return wire.name; }

// clang-format off
inline constexpr std::tuple partition_figures{
    figure(&PartitionFigures::node_count,                   BESD_AS(nodeCount)),
    figure(&PartitionFigures::processors,                   BESD_AS(processors)),
    figure(&PartitionFigures::processors_available,         BESD_AS(processorsAvailable)),
    figure(&PartitionFigures::max_seconds,                  BESD_AS(maxSeconds)),
    figure(&PartitionFigures::default_seconds,              BESD_AS(defaultSeconds)),
    figure(&PartitionFigures::min_nodes,                    BESD_AS(minNodes)),
    figure(&PartitionFigures::max_nodes,                    BESD_AS(maxNodes)),
    figure(&PartitionFigures::max_processors_per_node,      BESD_AS(maxProcessorsPerNode)),
    figure(&PartitionFigures::default_memory_per_processor, BESD_AS(defaultMemoryPerProcessor)),
    figure(&PartitionFigures::default_memory_per_node,      BESD_AS(defaultMemoryPerNode)),
    figure(&PartitionFigures::max_memory_per_processor,     BESD_AS(maxMemoryPerProcessor)),
    figure(&PartitionFigures::max_memory_per_node,          BESD_AS(maxMemoryPerNode)),
};
// clang-format on

#undef BESD_AS

static_assert(row_count(partition_figures) == member_count<PartitionFigures>(),
              "give the new member of PartitionFigures a row in partition_figures");

}  // namespace besd
