// What must be seen to with nobody asking: jobs whose files never came, the sizes of ended jobs' files, old
// activities, caches, data, totals and history, and the store's reserve.
#pragma once

#include "service/core/service/age_clock.h"
#include "service/core/service/folder_sizes.h"
#include "service/core/service/leftovers.h"
#include "service/core/service/owner_folder_sweeper.h"
#include "service/core/service/retention.h"

namespace besd {

class Housekeeper {
 public:
  Housekeeper(const ServiceParts& parts, Leftovers& leftovers, const Clock& clock, Path clock_file);

  void start();
  void stop();
  // For when a job has ended. Returns at once, on any thread.
  void measure_folders_of(const std::string& account) { folder_sizes_.measure(account); }

 private:
  void make_round();
  void note_watched_period();
  void expire_uploads();
  void remove_old_runs();
  void expire_history();

  const ServiceParts& parts_;
  Leftovers& leftovers_;
  const SteadyTime began_ = steady_now();
  AgeClock ages_;                  // Only the thread "housekeeper" uses this clock.
  std::optional<Period> watched_;  // As of the last round.
  std::optional<Period> noted_;
  Retention retention_{parts_};
  FolderSizes folder_sizes_{parts_};
  OwnerFolderSweeper owner_folders_{parts_};
  std::optional<Ticker> ticker_;
};

}  // namespace besd
