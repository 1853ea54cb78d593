// This probe reads the part of the machine's description that rarely changes.
#pragma once

#include "common/files.h"
#include "dynattrs/model/node.h"

namespace besd {

// Architecture, system, online processors (from hwloc), rated speed and network speed.
Inventory read_topology(const Path& root);
// The speed that the maker states. Never the current clock, which differs from moment to moment.
MaybeCount read_rated_speed(const Path& root);
// The fastest physical link that is up.
MaybeCount read_network_speed(const Path& root);

}  // namespace besd
