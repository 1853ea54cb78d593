#include "client/slurm_ids.h"

#include "client/listing.h"
#include "client/requests.h"

namespace besd {

namespace {

// A job that sbatch took a moment ago shows only once the service has listed Slurm's jobs again.
void await_listing_with(RemoteService& service, const std::string& local_id) {
  constexpr Duration longest_wait = 30s;
  constexpr Duration listing_takes = 2s;
  static const SteadyTime began = steady_now();
  const std::string terms = filter_term("localId", local_id);
  Listing listing = find_page(service, terms + filter_term("changedAfter", "0"), 1);
  while (listing.activities.empty() && listing.scheduler && listing.scheduler->reachable) {
    const auto waited = steady_now() - began;
    if (waited >= from_seconds(listing.scheduler->age_seconds.value_or(0)) + listing_takes ||
        waited > longest_wait)
      return;
    const std::string changes = filter_term("changedAfter", listing.change_cursor.value_or("0"));
    listing = find_page(service, terms + changes + filter_term("wait", "1"), 1);
  }
}

}  // namespace

std::string own_id(RemoteService& service, const std::string& id) {
  if (!id.starts_with(local_id_prefix)) return id;
  if (id != local_id_prefix)
    await_listing_with(service, std::string(split(id, "+").front().substr(local_id_prefix.size())));
  return service.id_of(id);
}

Strings own_ids(RemoteService& service, Strings ids) {
  for (std::string& id : ids) id = own_id(service, id);
  return ids;
}

}  // namespace besd
