#include "service/core/notices/idle_gpus.h"

#include "service/accounts/runner_client/runner_client.h"

namespace besd {

namespace {

bool is_exempt(const Activity& job, const IdleGpuSettings& settings) {
  return contains(settings.exempt_users, job.account) ||
         contains_any(settings.exempt_partitions, Requirements{.partition = job.partition}.partitions());
}

}  // namespace

IdleGpuFindings find_idle_gpus(const ServiceParts& parts, const Wording& wording, const Outbox& outbox,
                               Time now) {
  const IdleGpuSettings& settings = parts.settings.idle_gpus;
  const auto contact = parts.backend.contact();
  IdleGpuFindings findings;
  if (!settings.cancel_after || (contact && !contact->reachable)) return findings;

  const auto store = parts.store.read();
  for (const auto& [id, idle_for] : parts.use.with_idle_gpus(settings.warn_after)) {
    std::optional<Activity> job = store->activity(id);
    if (!job || job->phase != Phase::executing || job->cancel_requested || is_exempt(*job, settings))
      continue;
    if (!parts.runner.may_act_as(job->account)) continue;
    // Only a warning from this spell of idleness counts.
    const Activity whole = find_activity(*store, job->parent.value_or(id));
    const std::string key = Wording::key_of("idle-gpus", whole);
    const std::optional<Time> warned = outbox.first_sent(key, now - idle_for);
    if (!warned && !outbox.has_waiting(key))
      findings.notices.push_back(wording.idle_gpu_warning(whole, *job, settings, now));
    const bool has_had_its_time = warned && now - *warned >= *settings.cancel_after;
    if (!has_had_its_time || idle_for < settings.warn_after + *settings.cancel_after) continue;

    const std::string why = fmt::format(
        "cancelled by the site's rule, since its GPUs had been idle for {} and its user had been warned at "
        "{}",
        human_duration(idle_for), format_time(*warned));
    findings.to_cancel[id] = why;
    job->cancel_requested = true;
    findings.notices.push_back(wording.idle_gpu_cancel(*job, why));
  }
  return findings;
}

}  // namespace besd
