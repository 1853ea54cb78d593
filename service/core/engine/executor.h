#pragma once

#include "service/model/activity/lifecycle.h"
#include "service/model/activity/scheduler_contact.h"

namespace besd {

// How executors report back. Events are applied in the order given, and never dropped.
class EventSink {
 public:
  virtual ~EventSink() = default;
  virtual void report(ActivityId id, Event event) = 0;
  // A job submitted straight to the scheduler. Its scheduler_key makes a second sighting harmless.
  virtual void discover(Activity activity, Event event) = 0;
  // Waits until all that was reported is on disk. False if the store cannot be written.
  virtual bool flush() = 0;
};

// Carries out one phase of an activity. No call blocks, and each can be repeated, also after a restart.
class Executor {
 public:
  virtual ~Executor() = default;

  // Throws a Refusal if this executor could never do its part of the job.
  virtual void admit(const JobSpec& spec) const = 0;
  virtual void start(std::shared_ptr<const Job> job) = 0;
  virtual void cancel(std::shared_ptr<const Job> job) = 0;
  // The end of the phase is on disk, so whatever was kept to recover it can go.
  virtual void forget(const Activity& activity) = 0;
  // Called once, after every unfinished activity has been handed over again.
  virtual void begin(EventSink& events) = 0;
  // Stops reporting. Jobs go on.
  virtual void stop() = 0;
};

// The executor that runs the job itself.
class Backend : public Executor {
 public:
  virtual std::string manager_uri() const = 0;
  // Fills in what the scheduler would assume, such as its default partition.
  virtual Requirements with_defaults(Requirements needs) const { return needs; }
  // Nothing if there is no separate scheduler.
  virtual std::optional<SchedulerContact> contact() const { return std::nullopt; }
  // True if the scheduler hides each account's jobs from the others.
  virtual bool keeps_jobs_private() const { return false; }
};

}  // namespace besd
