// Fails jobs whose files never came, and removes old activities, a few at a time.
#pragma once

#include "service/core/engine/engine.h"

namespace besd {

class Housekeeper {
 public:
  explicit Housekeeper(Engine& engine);

 private:
  void expire_uploads();
  void remove_old_activities();

  Engine& engine_;
  size_t skipped_ = 0;  // Old activities whose folders cannot be removed now.
  ProblemLog problems_;
  std::optional<Ticker> ticker_;
};

}  // namespace besd
