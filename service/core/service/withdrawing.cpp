// Taking a job back only if it has not begun. Whoever starts a job first claims its folder, so a withdrawal
// claims the folder too, and the file system decides who was first.
#include "service/accounts/runner_client/runner_client.h"
#include "service/core/service/service_parts.h"
#include "service/model/activity/job_folder.h"

namespace besd {

namespace {

// A back end that finds this note takes the job for cancelled.
constexpr std::string_view withdrawal_note = "closed cancelled withdrawn\n";
constexpr size_t longest_destination = 256;

[[noreturn]] void refuse_withdrawal(const Activity& job, std::string_view why) {
  throw Refusal::about(job, Refusal::wrong_state, fmt::format("job {} stays where it is: {}", job.id, why));
}

bool is_with_no_executor(const Activity& job) {
  return job.phase == Phase::awaiting_files || job.phase == Phase::awaiting_others;
}

void require_uncancelled(const Activity& job) {
  if (job.cancel_requested) refuse_withdrawal(job, "it has been cancelled");
  if (job.attempt() > 0) refuse_withdrawal(job, "it has begun");
}

// Whether the job has begun is for its folder to say.
void require_withdrawable(const ServiceParts& parts, const StoreReader& store, const Activity& job) {
  require_uncancelled(job);
  if (store.folder_of(job).empty()) refuse_withdrawal(job, "it was submitted straight to the scheduler");
  if (job.parent || (job.is_array() && !was_refused(job) && job.phase != Phase::awaiting_files))
    refuse_withdrawal(job, "an array's elements start one by one");
  if (parts.engine.is_stranded(job))
    refuse_withdrawal(job, "it belongs to a back end that the service no longer uses");
  if ((job.steps & stages_in) != 0 && !is_with_no_executor(job))
    refuse_withdrawal(job, "it has begun to fetch its files");
  if (const auto waiting = store.dependents_of(job.id); !waiting.empty())
    refuse_withdrawal(job, fmt::format("job {} waits for it", waiting.begin()->first));
}

// False if the job has begun. A folder that an earlier withdrawal has claimed counts as claimed now, since
// besd may have stopped before it could commit that withdrawal.
bool claim_for_withdrawal(const ServiceParts& parts, const Activity& job) {
  const Json request{{"operation", "batch-notes"},
                     {"folders", {parts.store.read()->folder_of(job)}},
                     {"closing_notes", {job.phase == Phase::queued ? withdrawal_note : ""}}};
  std::string problem = "its folder cannot be reached";
  try {
    const Json found = parts.runner.call(job.account, request).at("notes").at(0);
    if (!found.value("away", false) && !found.value("unreadable", false))
      return found.value("text", "") == withdrawal_note;
  } catch (const std::runtime_error& error) {
    problem = error.what();
  }
  refuse(Refusal::unavailable, "job {} may or may not have been withdrawn, so ask again: {}", job.id,
         problem);
}

// An outcome that is not known fails the whole request, so that no client takes it for a no.
Answer<Activity> sure_answer_of(const std::function<Activity()>& work) {
  Answer<Activity> answer = answer_of(work);
  const bool is_sure = answer || answer.error().kind() == Refusal::wrong_state ||
                       answer.error().kind() == Refusal::unknown_activity ||
                       answer.error().kind() == Refusal::not_authorized;
  if (!is_sure) throw Refusal(answer.error());
  return answer;
}

Activity withdraw_one(const ServiceParts& parts, const Caller& caller, ActivityId id,
                      const Withdrawal& withdrawal) {
  parts.permitted(caller, Action::terminate, *parts.store.read(), id);
  // A claim is empty for a moment, and a second withdrawal would then take it for the job's.
  const Ledger::Entry turn = parts.pools.withdrawals.add_within(std::to_string(id), 1, 1);
  if (!turn) refuse(Refusal::unavailable, "job {} is being withdrawn just now, so ask again", id);
  Activity seen = find_activity(*parts.store.read(), id);
  if (seen.withdrawn) return seen;
  if (withdrawal.only_if_unconfirmed && !seen.unconfirmed) refuse_withdrawal(seen, "it has been confirmed");
  require_withdrawable(parts, *parts.store.read(), seen);
  if (seen.held && !withdrawal.successor.empty()) refuse_withdrawal(seen, "it is held");

  const bool needs_claim = !is_with_no_executor(seen) && !was_refused(seen);
  if (needs_claim && !claim_for_withdrawal(parts, seen))
    refuse_withdrawal(seen, seen.has_ended() ? "it has ended" : "it has begun");
  const auto permit = [&](const Activity& now) {
    require_uncancelled(now);
    const bool has_gone_on = now.phase != seen.phase || now.unconfirmed != seen.unconfirmed;
    if (!needs_claim && has_gone_on)
      refuse(Refusal::unavailable, "job {} has just changed, so ask again", id);
  };
  Activity withdrawn = parts.engine.withdraw(id, withdrawal, permit);
  audit(caller, fmt::format("withdraw activity {}", id));
  return withdrawn;
}

Activity confirm_one(const ServiceParts& parts, const Caller& caller, ActivityId id) {
  parts.permitted(caller, Action::upload, *parts.store.read(), id);
  Activity job = parts.engine.confirm(id);
  if (job.unconfirmed)
    throw Refusal::about(job, Refusal::wrong_state,
                         fmt::format("job {} ended before it was confirmed, and did not run", id));
  return job;
}

// Why the job would not be the same job at another service. Nothing if it would.
std::optional<std::string_view> tie_to_this_site(const JobSpec& spec) {
  if (!spec.submit_directory.empty() || !spec.working_directory.empty())
    return "it runs in a folder of this cluster";
  if (!spec.dependencies.empty() || !spec.scheduler_dependencies.empty() || !spec.handovers.empty() ||
      spec.waits_for_namesakes)
    return "it depends on other jobs";
  if (!spec.transfers.empty()) return "it stages files";
  return std::nullopt;
}

}  // namespace

void Service::withdraw(const Caller& caller, std::vector<ActivityId> ids, Withdrawal withdrawal,
                       Reply<Answers<Activity>> reply) const {
  auto withdraw_all = [&parts = parts_, caller, ids = std::move(ids), withdrawal = std::move(withdrawal)] {
    parts.authorize_change(caller, Action::terminate);
    if (std::max(withdrawal.moved_to.size(), withdrawal.successor.size()) > longest_destination)
      refuse_value("Withdrawal",
                   fmt::format("movedTo and successor may each have {} bytes", longest_destination));
    Answers<Activity> answers;
    for (const ActivityId id : ids)
      answers.push_back(sure_answer_of([&] { return withdraw_one(parts, caller, id, withdrawal); }));
    return answers;
  };
  answer_on<Answers<Activity>>(parts_.pools.files, caller, std::move(withdraw_all), std::move(reply));
}

void Service::confirm(const Caller& caller, std::vector<ActivityId> ids,
                      Reply<Answers<Activity>> reply) const {
  auto confirm_all = [&parts = parts_, caller, ids = std::move(ids)] {
    parts.authorize_change(caller, Action::upload);
    Answers<Activity> answers;
    for (const ActivityId id : ids)
      answers.push_back(sure_answer_of([&] { return confirm_one(parts, caller, id); }));
    return answers;
  };
  answer_on<Answers<Activity>>(parts_.pools.files, caller, std::move(confirm_all), std::move(reply));
}

ExportedJob Service::export_job(const Caller& caller, ActivityId id) const {
  const auto store = parts_.store.read();
  const Job job = store->job(parts_.permitted(caller, Action::read_contents, *store, id));
  const Activity& activity = job.activity;
  // It would run under the caller's login.
  if (activity.owner.key() != caller.owner.key()) refuse_withdrawal(activity, "it is someone else's");
  require_withdrawable(parts_, *store, activity);
  if (const auto tie = tie_to_this_site(job.spec)) refuse_withdrawal(activity, *tie);
  if (activity.held) refuse_withdrawal(activity, "it is held");
  if (activity.phase != Phase::queued || activity.state != State::pending)
    refuse_withdrawal(activity, "it is not waiting in the queue");
  ExportedJob exported{.jsdl = store->document(id).value().text,
                       .key = store->submit_key_of(activity),
                       .input_digest = store->input_digest(id)};
  for (const DataLink& link : job.spec.data) exported.data.push_back(link.id);
  exported.has_standard_input = contains(job.spec.awaited_files, standard_input_name);
  exported.takes_variables = job.spec.has_caller_variables;
  exported.was_updated = (activity.steps & was_updated) != 0;
  return exported;
}

}  // namespace besd
