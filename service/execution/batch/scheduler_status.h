// What the polls have learnt about the scheduler itself. The tracker's thread writes the status; any thread
// may read the status.
#pragma once

#include <condition_variable>
#include <mutex>

#include "service/execution/batch/listed.h"
#include "service/execution/batch/settings.h"
#include "service/model/activity/scheduler_contact.h"

namespace besd {

class SchedulerStatus {
 public:
  SchedulerStatus(const Clock& clock, const BatchSettings& settings);

  void set_config(SchedulerConfig config);
  void set_rules(SiteRules rules);
  void note_poll(bool answered);
  // A listing that was asked for at that time has had every account's jobs. Null says that one has not.
  void note_listing(std::optional<Time> asked_at);

  // Null until the scheduler has answered.
  std::shared_ptr<const SchedulerConfig> config() const;
  std::shared_ptr<const SiteRules> rules() const;
  // The scheduler counts as out of reach once a poll is overdue, even if no command has failed yet.
  SchedulerContact contact() const;
  std::optional<Period> watched() const;
  bool keeps_jobs_private() const;
  void wait_for_first_poll(Duration longest) const;

 private:
  const Clock& clock_;
  const Path privacy_file_;
  const Duration overdue_after_;

  mutable std::mutex mutex_;  // Guards all below.
  mutable std::condition_variable polled_;
  std::shared_ptr<const SchedulerConfig> config_;
  std::shared_ptr<const SiteRules> rules_ = std::make_shared<const SiteRules>();
  bool private_jobs_;
  bool has_tried_ = false;
  SchedulerContact contact_;
  SteadyTime answered_at_;
  std::optional<Period> watched_;
  bool is_watching_ = false;
};

}  // namespace besd
