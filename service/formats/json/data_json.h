// Data sets in JSON, as the routes and bes --json give them.
#pragma once

#include "common/json.h"
#include "service/model/activity/data_set.h"

namespace besd {

Json data_listing_json(const DataListing& listing);
Json data_removal_json(const std::string& id, MaybeCount bytes);

}  // namespace besd
