// Finds what there is to tell. It reads the store and the running jobs' use, and changes nothing, so a dry
// run can use a finder of its own.
#pragma once

#include "service/core/notices/wording.h"
#include "service/core/service/use_answers.h"

namespace besd {

struct Found {
  std::vector<Notice> notices;
  NoticeProgress progress;  // Holds once the notices are in the outbox.
};

class NoticeFinder {
 public:
  // A patient finder lets an array's elements settle together before it speaks of the array.
  NoticeFinder(const ServiceParts& parts, const Wording& wording, bool is_patient)
      : parts_(parts), wording_(wording), is_patient_(is_patient) {}

  Found find(const Outbox& outbox, Time now);

 private:
  void find_wasting(const Outbox& outbox, const StoreReader& store, Found& found);
  void find_ended(const StoreReader& store, Time now, Found& found) const;
  void find_expiring(const Outbox& outbox, const StoreReader& store, Time now, Found& found);
  void find_digests(Time now, Found& found) const;

  const ServiceParts& parts_;
  const Wording& wording_;
  const bool is_patient_;

  // Both are only of the jobs that waste now.
  std::map<ActivityId, ActivityId> wholes_;     // Each job's array, or else the job itself.
  std::map<ActivityId, SteadyTime> next_look_;  // By those wholes.
  SteadyTime next_expiry_search_ = SteadyTime::min();
};

}  // namespace besd
