// Accounts that cannot be acted for just now. These accounts' jobs are passed over, so as to hold nobody up.
#pragma once

#include <map>

#include "common/clock.h"

namespace besd {

class AccountPauses {
 public:
  void pause(const std::string& account, SteadyTime until = steady_now() + 1s) { until_[account] = until; }

  bool paused(const std::string& account, SteadyTime now = steady_now()) const {
    const auto found = until_.find(account);
    return found != until_.end() && now < found->second;
  }

 private:
  std::map<std::string, SteadyTime> until_;
};

}  // namespace besd
