#include "service/core/service/leftovers.h"

#include <utility>

#include "service/accounts/runner_client/runner_client.h"

namespace besd {

namespace {

constexpr Duration tried_for = 10min;

bool was_taking_files_in(Phase phase) { return phase == Phase::awaiting_files || phase == Phase::staging_in; }

}  // namespace

Leftovers::Leftovers(const ServiceParts& parts) : parts_(parts) {
  const auto store = parts_.store.read();
  for (const auto& tag : parts_.credentials.tags()) {
    if (!store->is_unfinished(tag)) parts_.credentials.erase(tag);
  }
}

void Leftovers::clean_up_after(const std::shared_ptr<const Job>& job, Phase last_phase) {
  if (!job->ours()) return;
  const Activity& activity = job->activity;
  const bool has_transfers = (activity.steps & (stages_in | stages_out)) != 0;
  if (has_transfers || activity.is_array() || job->spec.has_caller_variables)
    parts_.credentials.erase(job->tag);
  // An element that waited for its array has no folder.
  if (activity.parent && last_phase == Phase::awaiting_others) return;
  // A job of another back end was only given up, and may still need its files.
  const bool is_of_other_backend = !activity.backend.empty() && activity.backend != parts_.backend.name();
  if (activity.reason.code == reason::lost && is_of_other_backend) return;
  if (activity.state == State::finished) return;
  if (has_transfers || last_phase == Phase::awaiting_files) post({job, last_phase, steady_now() + tried_for});
}

void Leftovers::try_again() {
  const std::lock_guard lock(mutex_);
  for (const Chore& chore : std::exchange(put_off_, {})) post(chore);
}

void Leftovers::post(const Chore& chore) {
  deletions_.post(chore.job->activity.owner.key(), [this, chore] {
    try {
      const Job job = chore.job->whole();
      discard(job, chore.last_phase);
      delete_staged(job, chore.last_phase);
    } catch (const std::runtime_error& error) {
      const bool is_hopeless =
          dynamic_cast<const RunnerRefused*>(&error) != nullptr || steady_now() > chore.given_up_at;
      if (is_hopeless)
        return log_warning("job {} could not be tidied up: {}", chore.job->activity.id, error.what());
      const std::lock_guard lock(mutex_);
      put_off_.push_back(chore);
    }
  });
}

void Leftovers::discard(const Job& job, Phase last_phase) const {
  const bool is_cancelled = job.activity.state == State::cancelled;
  Json request = job_request("discard", job);
  request["closes_folder"] = is_cancelled && was_taking_files_in(last_phase);
  parts_.runner.call(job.activity.account, request);
}

void Leftovers::delete_staged(const Job& job, Phase last_phase) const {
  // Staging out does the deleting itself, if it runs to its end.
  const bool staged_out = last_phase == Phase::staging_out && job.activity.state != State::cancelled;
  if (staged_out || job.activity.is_array() ||
      std::ranges::none_of(job.spec.transfers, &Transfer::delete_at_end))
    return;
  parts_.runner.call(job.activity.account, job_request("delete-staged", job));
}

}  // namespace besd
