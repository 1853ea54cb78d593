// The data sets and the cache of inputs in each owner's folder. Only the owner's account touches that folder.
#pragma once

#include "common/json.h"
#include "service/core/service/service_parts.h"

namespace besd {

// Tells a new job where its owner's folder is, and where its links to data lead.
void locate_data(const ServiceParts& parts, const Activity& activity, JobSpec& spec);
// For each of the owner's sets that is still needed, one job that needs it.
Json readers_of_data(const StoreReader& store, const Owner& owner);
// For the commit in which a job's manifest arrives. `answer` is the runner's.
void note_manifest(StoreWriter& store, const Job& job, const Json& answer);
// The store says first that the set is going, so that no job is ever given a part of it. Throws a Refusal if
// a job needs the set, and any other error if its files cannot be removed.
void remove_data_set(const ServiceParts& parts, const DataSet& set, const std::stop_token& stop = {});
// Deletes the contents that were used longest ago, until the cache has at most `most_bytes`.
void trim_cache(const ServiceParts& parts, const InputCache& cache, Count most_bytes,
                const std::stop_token& stop = {});

}  // namespace besd
