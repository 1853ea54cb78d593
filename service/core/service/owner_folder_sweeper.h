// Keeps each owner's cache of inputs within its bounds, and removes the data that the site no longer keeps.
// Any thread may use an OwnerFolderSweeper.
#pragma once

#include "service/core/service/service_parts.h"

namespace besd {

class OwnerFolderSweeper {
 public:
  explicit OwnerFolderSweeper(const ServiceParts& parts) : parts_(parts) {}

  // Both functions return at once.
  void trim_caches();
  void remove_data_unused_since(Time cutoff);
  void stop();

 private:
  // Unless the same place is being worked on, or has been lately.
  void post(const std::string& account, const std::string& place, std::function<void()> work);

  const ServiceParts& parts_;
  ProblemLog problems_;
  std::stop_source stopping_;

  std::mutex mutex_;                              // Guards next_turns_.
  std::map<std::string, SteadyTime> next_turns_;  // By place.
  WorkerPool pool_{"owner-folders", 8, 1};
};

}  // namespace besd
