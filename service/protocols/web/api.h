// The JSON routes under /api/v1. They build the same Filter as SOAP does.
#pragma once

#include "service/core/engine/queries.h"
#include "service/protocols/http/message.h"
#include "service/protocols/routes/fragment_cache.h"

namespace besd {

// Each throws a Refusal for an unknown parameter or a bad value.
Filter activity_filter(std::string_view query_string, size_t most_terms);
Filter node_filter(std::string_view query_string, size_t most_terms);

struct JsonCaches {
  FragmentCache activities;
  FragmentCache nodes;
};

Response json_listing(const Filter& filter, const std::shared_ptr<const FilterAnswer>& answer,
                      JsonCaches& caches);

}  // namespace besd
