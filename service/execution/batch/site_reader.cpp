#include "service/execution/batch/site_reader.h"

#include "service/execution/batch/site_listing.h"

namespace besd {

namespace {

// Longer than a command's deadline, so that two readings of the entitlements never overlap.
constexpr Duration entitlements_kept_for = 2min;
constexpr const char* subject = "listing nodes";

bool asks_the_accounting(const Partition& partition) {
  const PartitionAccess& access = partition.access;
  return !access.allowed_projects.empty() || !access.denied_projects.empty() ||
         !access.allowed_qualities.empty() || !access.denied_qualities.empty();
}

}  // namespace

template <class Part>
void SiteReader::read_part(Query<Part> query, std::optional<Part> SiteListing::* part,
                           const std::function<void()>& then) {
  const auto answered = [this, part, then](Part found) {
    listing_.*part = std::move(found);
    then();
  };
  const auto failed = [this, then](const QueryFailure& failure) {
    if (failure.is_refused) return then();
    problems_.failed(subject, failure.text);
    std::exchange(done_, nullptr)(std::nullopt);
  };
  ask<Part>(parts_.dispatcher, parts_.driver, Purpose::poll, "", std::move(query), answered, failed);
}

void SiteReader::read(Done done) {
  done_ = std::move(done);
  listing_ = {};
  const auto read_reservations = [this] {
    read_part(parts_.driver.reservations(), &SiteListing::reservations, [this] { finish(); });
  };
  const auto read_partitions = [this, read_reservations] {
    read_part(parts_.driver.partitions(), &SiteListing::partitions, read_reservations);
  };
  read_part(parts_.driver.nodes(), &SiteListing::nodes, read_partitions);
}

void SiteReader::finish() {
  const Done done = std::exchange(done_, nullptr);
  try {
    mark_what_is_not_free(listing_);
    parts_.status.set_rules(rules_of(listing_, *parts_.status.config(), entitlements_));
  } catch (const std::runtime_error& error) {
    problems_.failed(subject, error.what());
    return done(std::nullopt);
  }
  problems_.worked(subject);
  if (listing_.partitions) refresh_entitlements(*listing_.partitions);
  done(std::move(listing_));
}

// Nothing waits for the answer, which counts from the next reading on.
void SiteReader::refresh_entitlements(const std::vector<Partition>& partitions) {
  const SteadyTime now = parts_.clock.steady();
  if (now < entitlements_expire_ || !parts_.status.config()->has_accounting) return;
  if (std::ranges::none_of(partitions, asks_the_accounting)) return;
  entitlements_expire_ = now + entitlements_kept_for;

  constexpr const char* asking = "asking who may use each partition";
  const auto answered = [this](EntitlementsByAccount found) {
    entitlements_ = std::move(found);
    problems_.worked(asking);
  };
  const auto failed = [this](const QueryFailure& failure) { problems_.failed(asking, failure.text); };
  ask<EntitlementsByAccount>(parts_.dispatcher, parts_.driver, Purpose::lookup, "",
                             parts_.driver.entitlements(*parts_.status.config()), answered, failed);
}

}  // namespace besd
