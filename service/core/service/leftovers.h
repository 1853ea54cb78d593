// Tidies up after each job that ends: the job's passwords, its drafts, and what the job asked to have
// deleted.
#pragma once

#include "service/core/service/service_parts.h"

namespace besd {

class Leftovers {
 public:
  // Erases the passwords that no unfinished job needs, so make Leftovers before any job is submitted.
  explicit Leftovers(const ServiceParts& parts);

  // Returns at once. Any thread may call these functions.
  void clean_up_after(const std::shared_ptr<const Job>& job, Phase last_phase);
  // Repeats the chores that could not reach their files, as while the launcher restarts.
  void try_again();
  void stop() { deletions_.stop(); }

 private:
  struct Chore {
    std::shared_ptr<const Job> job;
    Phase last_phase;
    SteadyTime given_up_at;
  };

  void post(const Chore& chore);
  void discard(const Job& job, Phase last_phase) const;
  void delete_staged(const Job& job, Phase last_phase) const;

  const ServiceParts& parts_;
  std::mutex mutex_;  // Guards put_off_.
  std::vector<Chore> put_off_;
  WorkerPool deletions_{"deletions", 16, 1};
};

}  // namespace besd
