// A batch scheduler as the engine's back end: gives the tracker a thread, and the real clock and dispatcher.
#pragma once

#include "service/execution/batch/pooled_dispatcher.h"
#include "service/execution/batch/tracker.h"
#include "service/execution/mailbox.h"

namespace besd {

class BatchBackend : public WithMailbox<Backend> {
 public:
  BatchBackend(BatchSettings settings, std::unique_ptr<const BatchDriver> driver, NodeCache& nodes,
               const RunnerClient& runner);

  void begin(EventSink& events) override;
  void stop() override;

  // Any thread may call these methods.
  std::string name() const override { return lower(driver_->name()); }
  void hold(std::shared_ptr<const Job> job) override { post({Order::hold, job->activity.id, job}); }
  ConfirmedHold confirmed_hold_on(const Activity& activity) const override {
    if (activity.reason.text == hold_confirmation) return ConfirmedHold::owners;
    return driver_->hold_in(activity.reason.text);
  }
  bool takes_scheduler_options() const override { return true; }
  // What a batch scheduler cannot run is known from the site's rules, which the service applies.
  void admit(const JobSpec& /*spec*/) const override {}
  std::shared_ptr<const SiteRules> site_rules() const override { return status_.rules(); }
  Strings ignored_in(const JobSpec& spec) const override {
    return driver_->ignored_in(spec, status_.config().get());
  }
  std::optional<SchedulerContact> contact() const override { return status_.contact(); }
  bool keeps_jobs_private() const override { return status_.keeps_jobs_private(); }

 private:
  void work() override;

  const BatchSettings settings_;
  const std::unique_ptr<const BatchDriver> driver_;
  const Clock clock_;
  NodeCache& nodes_;
  SchedulerStatus status_;
  PooledDispatcher dispatcher_;
  std::optional<BatchTracker> tracker_;  // From begin() on, only the thread "batch-tracker" uses the tracker.
};

}  // namespace besd
