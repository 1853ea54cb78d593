#include "service/execution/slurm/slurm_executor.h"

#include "service/model/activity/refusal.h"

namespace besd {

SlurmExecutor::SlurmExecutor(SlurmSettings settings, NodeCache& nodes, const RunnerClient& runner)
    : settings_(std::move(settings)),
      slurm_(settings_.programs, settings_.slurm_conf, settings_.search_path, runner),
      cluster_(nodes),
      // Until Slurm has ever said, the safe guess.
      private_jobs_(try_read_file(settings_.privacy_file) != "public") {}

void SlurmExecutor::begin(EventSink& events) {
  WithMailbox::begin(events);
  // So that the first client sees the cluster, unless Slurm is slow or down.
  std::unique_lock lock(shared_mutex_);
  first_poll_.wait_for(lock, std::chrono::seconds(3), [this] { return has_tried_; });
}

void SlurmExecutor::admit(const JobSpec& spec) const {
  const std::string partition = with_defaults(spec.needs).partition;
  const std::lock_guard lock(shared_mutex_);
  if (!config_ || !spec.wall_seconds) return;
  const auto longest = config_->longest_seconds.find(partition);
  if (longest != config_->longest_seconds.end() && *spec.wall_seconds > longest->second) {
    const std::string feature = fmt::format("WallTimeLimit: the partition {} allows at most {}", partition,
                                            human_duration(static_cast<Time>(longest->second)));
    throw Refusal(Refusal::unsupported, feature, {feature});
  }
}

Requirements SlurmExecutor::with_defaults(Requirements needs) const {
  const std::lock_guard lock(shared_mutex_);
  if (!config_) return needs;
  if (needs.partition.empty()) needs.partition = config_->default_partition;
  if (needs.memory_on_one_node() == 0 && config_->default_memory_per_processor)
    needs.memory = needs.total_processors() * *config_->default_memory_per_processor;
  return needs;
}

std::optional<SchedulerContact> SlurmExecutor::contact() const {
  const std::lock_guard lock(shared_mutex_);
  SchedulerContact contact = contact_;
  if (contact.polled_at)
    contact.age_seconds = std::max<Time>(0, current_time() - *contact.polled_at) / one_second;
  return contact;
}

bool SlurmExecutor::keeps_jobs_private() const { return private_jobs_; }

void SlurmExecutor::read_config() {
  const SlurmConfig config = slurm_.config();
  config_read_at_ = current_time();
  const bool changed = private_jobs_.exchange(config.private_jobs) != config.private_jobs;
  {
    const std::lock_guard lock(shared_mutex_);
    config_ = config;
  }
  if (changed) write_file_atomically(settings_.privacy_file, config.private_jobs ? "private" : "public");
}

void SlurmExecutor::set_contact(bool reachable) {
  const std::lock_guard lock(shared_mutex_);
  contact_.reachable = reachable;
  if (reachable) contact_.polled_at = current_time();
  has_tried_ = true;
  first_poll_.notify_all();
}

void SlurmExecutor::work() {
  take_new_orders();
  if (current_time() >= next_poll_) poll();
  if (must_poll_first_) return;
  send_cancels();
  submit_some();
  release_held();
}

void SlurmExecutor::take_new_orders() {
  for (Order& order : take_orders()) {
    if (order.kind == Order::forget) {
      tracked_.erase(order.id);
      continue;
    }
    const auto [entry, added] = tracked_.try_emplace(order.id);
    Tracked& tracked = entry->second;
    tracked.job = std::move(order.job);
    if (added) {
      tracked.slurm_id = tracked.job->activity.local_id;
      tracked.alive_at = tracked.job->activity.submitted;
      // Our own hold is never reported by Slurm's name for it.
      tracked.release_settled = tracked.job->activity.reason.text.starts_with("Slurm: JobHeld");
      if (tracked.slurm_id.empty()) to_submit_.insert(order.id);
    }
    if (order.kind == Order::cancel && !tracked.ended) to_cancel_.insert(order.id);
  }
}

void SlurmExecutor::end(Tracked& tracked, Event event) {
  const ActivityId id = tracked.job->activity.id;
  tracked.ended = true;
  to_submit_.erase(id);
  to_cancel_.erase(id);
  cluster_.release(id);
  event.kind = Event::exited;
  events().report(id, std::move(event));
}

void SlurmExecutor::for_each_account(
    const char* doing, const ByAccount& jobs,
    const std::function<void(const std::string&, const std::vector<Tracked*>&)>& act) {
  for (const auto& [account, of_account] : jobs) {
    const std::string subject = fmt::format("{} as {}", doing, account);
    try {
      act(account, of_account);
      problems_.worked(subject);
    } catch (const std::exception& error) {
      problems_.failed(subject, error.what());
      // What was done is unclear until the next poll, and then the others go first.
      must_poll_first_ = true;
      pauses_.pause(account, 3 * static_cast<Time>(settings_.poll_seconds * one_second));
    }
  }
}

}  // namespace besd
