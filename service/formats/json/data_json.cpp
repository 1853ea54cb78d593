#include "service/formats/json/data_json.h"

namespace besd {

Json data_listing_json(const DataListing& listing) {
  Json out{{"data", Json::array()}};
  for (const DataSet& set : listing.sets) {
    Json& item = out["data"].emplace_back(Json{{"id", set.id},
                                               {"name", set.name},
                                               {"owner", set.owner.name},
                                               {"userName", set.account},
                                               {"state", set.state},
                                               {"used", format_time(set.used)}});
    put(item, "bytes", set.bytes);
    put(item, "files", set.files);
    put(item, "neededBy", set.needed_by);
  }
  put(out, "cacheBytes", listing.cache_bytes);
  return out;
}

Json data_removal_json(const std::string& id, MaybeCount bytes) {
  Json out{{"id", id}};
  put(out, "bytes", bytes);
  return out;
}

}  // namespace besd
