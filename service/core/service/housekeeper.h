// What must be seen to with nobody asking: jobs whose files never came, old activities, totals and history,
// and the store's reserve.
#pragma once

#include "service/core/service/age_clock.h"
#include "service/core/service/leftovers.h"

namespace besd {

class Housekeeper {
 public:
  Housekeeper(const ServiceParts& parts, Leftovers& leftovers, const Clock& clock, Path clock_file);

  void start();
  void stop();

 private:
  // An ended activity that is old enough to go.
  struct Expired {
    ActivityId id;
    std::string folder;  // Empty if it has none.
  };

  void make_round();
  void expire_uploads();
  void remove_old_activities();
  void remove_old_runs();
  void expire_history();
  void remove(const std::string& account, const std::vector<Expired>& activities);
  bool remove_folders(const std::string& account, const std::vector<Expired>& activities);

  const ServiceParts& parts_;
  Leftovers& leftovers_;
  const SteadyTime began_ = steady_now();
  ProblemLog problems_;
  std::stop_source stopping_;

  // The thread "housekeeper" has these.
  AgeClock ages_;
  size_t skipped_ = 0;  // Old activities that this sweep of the store has passed over.

  // Folders are removed on other threads, so that one account's hung folder holds up nothing else.
  Ledger removing_;  // By account.
  WorkerPool removals_{"removals", 8, 1};
  std::optional<Ticker> ticker_;
};

}  // namespace besd
