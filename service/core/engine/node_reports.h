// What agents and administrators do to the node cache.
#pragma once

#include "service/core/engine/engine.h"

namespace besd {

// Loads the saved inventories into the cache, and saves each later change. Samples are never saved.
void persist_inventories(const Store& store, Writer& writer, NodeCache& nodes);

// False if the service has no inventory for the node, and needs one.
bool accept_report(Engine& engine, const Caller& caller, const std::string& node, std::string_view json);
NodeCache::Forgotten forget_node(Engine& engine, const Caller& caller, const std::string& node);

}  // namespace besd
