#include "service/formats/wire/convert.h"

namespace besd {

void data_to_wire(SoapContext& context, const DataListing& listing, besd__ListDataResponseType& reply) {
  for (const DataSet& set : listing.sets) {
    auto* wire = reply.DataSet.emplace_back(context.make<besd__DataSetType>());
    wire->id = set.id;
    wire->name = clean_text(set.name);
    wire->owner = clean_text(set.owner.name);
    wire->userName = set.account;
    wire->state = set.state;
    wire->used = format_time(set.used);
    wire->bytes = set.bytes;
    wire->files = set.files;
    wire->neededBy = set.needed_by;
  }
  reply.cacheBytes = listing.cache_bytes;
}

DataListing data_from_wire(const besd__ListDataResponseType& reply) {
  DataListing listing{.cache_bytes = reply.cacheBytes};
  for (const besd__DataSetType* wire : reply.DataSet) {
    listing.sets.push_back({.id = wire->id,
                            .name = wire->name,
                            .owner = {Owner::Kind::login, wire->owner},
                            .account = wire->userName,
                            .state = wire->state,
                            .bytes = wire->bytes,
                            .files = wire->files,
                            .used = parse_time(wire->used).value_or(Time()),
                            .needed_by = wire->neededBy});
  }
  return listing;
}

}  // namespace besd
