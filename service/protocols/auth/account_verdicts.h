// What the machine has lately said of accounts. Asking the machine can take long, and is too dear for each
// request.
#pragma once

#include <map>
#include <mutex>

#include "service/model/activity/refusal.h"

namespace besd {

// Any thread may call the methods.
class AccountVerdicts {
 public:
  explicit AccountVerdicts(Duration believed_for) : believed_for_(believed_for) {}

  std::optional<Answer<Caller>> fresh(const std::string& key) const;
  // Asks now. If `judge` throws anything but a Refusal, the last verdict stands, if there was a verdict.
  Answer<Caller> ask(const std::string& key, const std::function<Caller()>& judge);
  // Each verdict is asked for again at its next use.
  void doubt_all();

 private:
  struct Entry {
    Answer<Caller> verdict;
    SteadyTime until;
  };

  const Duration believed_for_;
  mutable std::mutex mutex_;  // Guards entries_. The map's keys are accounts that have proved themselves.
  std::map<std::string, Entry> entries_;
};

}  // namespace besd
