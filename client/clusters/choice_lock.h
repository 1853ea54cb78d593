// Keeps this user's other commands on this machine from choosing at the same moment, and so from all
// choosing the same free place. Nothing else depends on it.
#pragma once

#include "common/files.h"

namespace besd {

class ChoiceLock {
 public:
  ChoiceLock();
  ~ChoiceLock() { release(); }
  ChoiceLock(const ChoiceLock&) = delete;

  // True if another command has sent a job since this object was made, so that earlier offers are out of
  // date.
  bool take();
  void release();

 private:
  std::string last_choice() const;

  Descriptor file_;
  std::string seen_;
  bool is_held_ = false;
};

}  // namespace besd
