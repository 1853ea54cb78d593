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
  LoginMemory(std::int64_t failures_per_minute, Time verified_for)
      : failures_per_minute_(failures_per_minute), verified_for_(verified_for) {}

  // `proof` is a digest of the name, the password and whatever it was checked against.
  bool verified(const std::string& proof, Time now);
  void note_success(const std::string& proof, Time now);
  void note_failure(const std::string& source, const std::string& name, Time now);
  // Once a source is over its limit, each name that has failed from it is refused unheard.
  bool blocked(const std::string& source, const std::string& name, Time now);
  // Whether a slow check may be spent on the source. On a head node everyone shares the loopback
  // address, so there other names still get a try, up to ten times the limit.
  bool may_try(const std::string& source, Time now);

 private:
  struct Failures {
    Time until = 0;
    std::int64_t count = 0;
    std::set<size_t> names;  // Hashed, since a name can be long.
  };
  void forget_old(Time now);

  const std::int64_t failures_per_minute_;
  const Time verified_for_;
  std::mutex mutex_;
  std::map<std::string, Time> verified_until_;
  std::map<std::string, Failures> failures_;
  Time next_sweep_ = 0;
};

}  // namespace besd
