// What recent logins leave behind: verified passwords, so that hashing does not cap throughput,
// and failures, so that guessing is slow.
#pragma once

#include <map>
#include <mutex>
#include <set>

#include "common/clock.h"

namespace besd {

class LoginMemory {
 public:
  LoginMemory(std::int64_t failures_per_minute, Duration verified_for)
      : failures_per_minute_(failures_per_minute), verified_for_(verified_for) {}

  // `proof` is a digest of the name, the password and whatever the password was checked against.
  bool verified(const std::string& proof, SteadyTime now);
  void note_success(const std::string& proof, SteadyTime now);
  void note_failure(const std::string& source, const std::string& name, SteadyTime now);
  // Once a source is over its limit, each name that has failed from that source is refused unheard.
  bool blocked(const std::string& source, const std::string& name, SteadyTime now);
  // Whether a slow check may be spent on the source. On a head node everyone shares the loopback
  // address, so there other names still get a try, up to ten times the limit.
  bool may_try(const std::string& source, SteadyTime now);

 private:
  struct Failures {
    SteadyTime until;
    std::int64_t count = 0;
    std::set<size_t> names;  // Hashed, since a name can be long.
  };
  void forget_old(SteadyTime now);

  const std::int64_t failures_per_minute_;
  const Duration verified_for_;

  std::mutex mutex_;  // Guards all below.
  std::map<std::string, SteadyTime> verified_until_;
  std::map<std::string, Failures> failures_;
  SteadyTime next_sweep_;
};

}  // namespace besd
