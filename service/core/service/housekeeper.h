// What must be tidied with nobody asking: jobs whose files never came, old activities, and what an
// ended job leaves behind.
#pragma once

#include "service/core/service/service_parts.h"

namespace besd {

class Housekeeper {
 public:
  // Erases the passwords that no unfinished job needs, so it must be made before any job is submitted.
  explicit Housekeeper(const ServiceParts& parts);

  void start();
  void stop();
  // Returns at once. Any thread may call it.
  void clean_up_after(const std::shared_ptr<const Job>& job, Phase last_phase);

 private:
  void make_round();
  void expire_uploads();
  void remove_old_activities();
  bool remove_folders(const std::string& account, const std::vector<Job>& jobs);

  const ServiceParts& parts_;
  WorkerPool deletions_{"deletions", 1};

  // The thread "housekeeper" has these.
  size_t skipped_ = 0;  // Old activities whose folders cannot be removed now.
  ProblemLog problems_;

  std::optional<Ticker> ticker_;
};

}  // namespace besd
