// Looks into each ended job's folder once, and stores the size of the job's files. Any thread may use
// FolderSizes.
#pragma once

#include "service/core/service/service_parts.h"

namespace besd {

class FolderSizes {
 public:
  explicit FolderSizes(const ServiceParts& parts) : parts_(parts) {}

  // Both functions return at once. An account is measured at most once a second, so jobs that end together
  // share a runner and a commit.
  void measure(const std::string& account);
  void measure_all();
  void stop();

 private:
  void work_for(const std::string& account);
  bool measure_some(const std::string& account);

  const ServiceParts& parts_;
  ProblemLog problems_;
  std::stop_source stopping_;

  std::mutex mutex_;                              // Guards next_turns_.
  std::map<std::string, SteadyTime> next_turns_;  // By account.
  WorkerPool pool_{"folder-sizes", 8, 1};
};

}  // namespace besd
