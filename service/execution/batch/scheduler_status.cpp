#include "service/execution/batch/scheduler_status.h"

#include <utility>

#include "common/log.h"

namespace besd {

SchedulerStatus::SchedulerStatus(const Clock& clock, const BatchSettings& settings)
    : clock_(clock),
      privacy_file_(settings.privacy_file),
      overdue_after_(settings.poll_interval + std::max<Duration>(settings.poll_interval, 5s)),
      // Until the scheduler has said whether jobs are private, assume that they are.
      private_jobs_(privacy_file_.empty() || try_read_file(privacy_file_) != "public") {}

void SchedulerStatus::set_config(SchedulerConfig config) {
  const bool private_jobs = config.private_jobs;
  std::unique_lock lock(mutex_);
  const bool changed = private_jobs_ != private_jobs;
  private_jobs_ = private_jobs;
  config_ = std::make_shared<const SchedulerConfig>(std::move(config));
  lock.unlock();

  if (!changed || privacy_file_.empty()) return;
  try {
    write_file_atomically(privacy_file_, private_jobs ? "private" : "public");
  } catch (const std::system_error& error) {
    // An old "public" must not outlive the change. With no file, the next start guesses private.
    std::error_code ignored;
    std::filesystem::remove(privacy_file_, ignored);
    log_warning("{}", error.what());
  }
}

void SchedulerStatus::set_rules(SiteRules rules) {
  auto shared = std::make_shared<const SiteRules>(std::move(rules));
  const std::lock_guard lock(mutex_);
  rules_.swap(shared);
}

void SchedulerStatus::note_poll(bool answered) {
  const std::lock_guard lock(mutex_);
  contact_.reachable = answered;
  if (answered) {
    contact_.polled_at = clock_.wall();
    answered_at_ = clock_.steady();
  }
  has_tried_ = true;
  polled_.notify_all();
}

// A listing has the jobs that ended a while before it.
void SchedulerStatus::note_listing(std::optional<Time> asked_at) {
  constexpr Duration longest_trusted = 24h;
  const std::lock_guard lock(mutex_);
  const bool was_watching = std::exchange(is_watching_, asked_at.has_value());
  if (!asked_at) return;
  const Duration listed_for = config_->ended_jobs_listed_for;
  const Time since = *asked_at - (listed_for > 0ms ? listed_for : longest_trusted);
  const bool goes_on = watched_ && (since <= watched_->until ||
                                    (was_watching && *asked_at - watched_->until <= overdue_after_));
  watched_ = {goes_on ? std::min(since, watched_->since) : since, *asked_at};
}

std::optional<Period> SchedulerStatus::watched() const {
  const std::lock_guard lock(mutex_);
  return watched_;
}

std::shared_ptr<const SchedulerConfig> SchedulerStatus::config() const {
  const std::lock_guard lock(mutex_);
  return config_;
}

std::shared_ptr<const SiteRules> SchedulerStatus::rules() const {
  const std::lock_guard lock(mutex_);
  return rules_;
}

SchedulerContact SchedulerStatus::contact() const {
  const std::lock_guard lock(mutex_);
  SchedulerContact contact = contact_;
  if (!contact.polled_at) return contact;
  const auto age = clock_.steady() - answered_at_;
  contact.age_seconds = age / 1s;
  if (age > overdue_after_) contact.reachable = false;
  return contact;
}

bool SchedulerStatus::keeps_jobs_private() const {
  const std::lock_guard lock(mutex_);
  return private_jobs_;
}

void SchedulerStatus::wait_for_first_poll(Duration longest) const {
  std::unique_lock lock(mutex_);
  polled_.wait_for(lock, longest, [this] { return has_tried_; });
}

}  // namespace besd
