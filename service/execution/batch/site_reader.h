// Reads the scheduler's nodes, partitions and reservations, and publishes the site's rules. A part that the
// site keeps private is left out, and is no outage. The reader lives on the tracker's thread.
#pragma once

#include "common/log.h"
#include "service/execution/batch/batch_parts.h"

namespace besd {

class SiteReader {
 public:
  // Called with nothing if the scheduler did not answer.
  using Done = std::function<void(std::optional<SiteListing>)>;

  explicit SiteReader(BatchParts parts) : parts_(parts) {}

  bool is_reading() const { return done_ != nullptr; }
  // One reading is under way at a time.
  void read(Done done);

 private:
  template <class Part>
  void read_part(Query<Part> query, std::optional<Part> SiteListing::* part,
                 const std::function<void()>& then);
  void finish();
  void refresh_entitlements(const std::vector<Partition>& partitions);

  const BatchParts parts_;
  ProblemLog problems_;

  Done done_;
  SiteListing listing_;  // Of the reading under way.
  EntitlementsByAccount entitlements_;
  SteadyTime entitlements_expire_ = SteadyTime::min();
};

}  // namespace besd
