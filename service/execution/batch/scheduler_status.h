// What the polls have learnt about the scheduler itself. The tracker's thread writes it; any thread reads it.
#pragma once

#include <condition_variable>
#include <mutex>

#include "service/execution/batch/driver.h"
#include "service/model/activity/scheduler_contact.h"

namespace besd {

class SchedulerStatus {
 public:
  // The file remembers whether jobs are private, for a start while the scheduler is down. It may be empty.
  SchedulerStatus(const Clock& clock, Path privacy_file);

  void set_config(SchedulerConfig config);
  void note_poll(bool answered);

  // Null until the scheduler has answered.
  std::shared_ptr<const SchedulerConfig> config() const;
  SchedulerContact contact() const;
  bool keeps_jobs_private() const;
  void wait_for_first_poll(Duration longest) const;

 private:
  const Clock& clock_;
  const Path privacy_file_;

  mutable std::mutex mutex_;  // Guards all below.
  mutable std::condition_variable polled_;
  std::shared_ptr<const SchedulerConfig> config_;
  bool private_jobs_;
  bool has_tried_ = false;
  SchedulerContact contact_;
  SteadyTime answered_at_;
};

}  // namespace besd
