// When each job that awaits files last got a piece, so that an upload which goes on is not given up.
#pragma once

#include <map>
#include <mutex>

#include "common/clock.h"
#include "service/model/activity/activity.h"

namespace besd {

// Any thread may use UploadTimes.
class UploadTimes {
 public:
  void note_piece(ActivityId id) const {
    const std::lock_guard lock(mutex_);
    last_pieces_[id] = steady_now();
  }

  // Forgets the jobs that have had no piece within `time`, and gives the other jobs.
  std::map<ActivityId, SteadyTime> within_last(Duration time) const {
    const std::lock_guard lock(mutex_);
    std::erase_if(last_pieces_, [&](const auto& last) { return steady_now() - last.second > time; });
    return last_pieces_;
  }

 private:
  mutable std::mutex mutex_;
  mutable std::map<ActivityId, SteadyTime> last_pieces_;
};

}  // namespace besd
