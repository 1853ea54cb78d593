// A submission's way to the engine: the submission is validated and admitted here, and audited once
// committed.
#include "service/core/service/submitting.h"

#include "common/bytes.h"
#include "service/accounts/runner_client/runner_client.h"
#include "service/core/service/admission.h"
#include "service/core/service/arrays.h"
#include "service/core/service/data_sets.h"
#include "service/core/service/handovers.h"
#include "service/model/activity/validation.h"

namespace besd {

namespace {

constexpr size_t longest_submit_key = 256;

void validate(Submission& submission) {
  validate_job(submission.spec, submission.findings);
  if (submission.sweep_size > 0 && !submission.spec.table.empty())
    submission.findings.add_about("table", Finding::unsupported, "a job has either a table or a sweep");
  if (submission.key && (submission.key->empty() || submission.key->size() > longest_submit_key)) {
    submission.findings.add_about("key", Finding::invalid,
                                  fmt::format("it must have 1 to {} bytes", longest_submit_key));
  }
  if (submission.input_digest.size() > longest_submit_key) {
    submission.findings.add_about("input_digest", Finding::invalid,
                                  fmt::format("it is longer than {} bytes", longest_submit_key));
  }
  if (!submission.input_digest.empty() && !submission.key && submission.spec.mends == 0)
    submission.findings.add_about("input_digest", Finding::invalid, "it has no effect without a submit key");
  if (submission.moved_from.size() > longest_submit_key)
    submission.findings.add_about("moved_from", Finding::invalid,
                                  fmt::format("it is longer than {} bytes", longest_submit_key));
  submission.findings.refuse_if_any();
}

Receipt receipt_for_repeat(const StoreReader& store, ActivityId id, Strings ignored) {
  Activity activity = find_activity(store, id);
  Receipt receipt{.id = id, .is_repeat = true, .ignored = std::move(ignored)};
  if (activity.phase == Phase::awaiting_files)
    receipt.files_to_come = store.files_to_come(store.job(std::move(activity)));
  return receipt;
}

// The first project stays first, since the job is charged to that project.
void drop_repeated_projects(JobSpec& spec) {
  std::set<std::string> seen;
  std::erase_if(spec.projects, [&](const std::string& project) { return !seen.insert(project).second; });
}

// With no launcher a job runs as besd's own account, and so can read besd's keys and every other job's files.
void require_trust_with_own_account(const ServiceParts& parts, const Caller& caller,
                                    const std::string& account) {
  if (parts.settings.has_launcher || parts.settings.shares_account) return;
  const bool is_that_account = caller.owner.kind != Owner::Kind::certificate && caller.owner.name == account;
  if (caller.role == Role::administrator || is_that_account) return;
  refuse(Refusal::not_authorized,
         "only administrators may submit here, since every job runs as the service's own account and can "
         "read its keys; an administrator can set accounts.launcher or, if all users trust each other, "
         "accounts.share_account = true");
}

Activity activity_for(const Caller& caller, const Submission& submission) {
  const JobSpec& spec = submission.spec;
  Activity activity{.owner = caller.owner, .account = choose_account(caller, spec), .name = spec.name};
  activity.partition = spec.needs.partition;
  if (!spec.projects.empty()) activity.project = spec.projects.front();
  activity.quality_of_service = spec.quality_of_service;
  activity.requested = Requested::by(spec);
  activity.usage.form = submission.form;
  activity.unconfirmed = submission.awaits_confirmation;
  activity.moved_from = submission.moved_from;
  if (activity.unconfirmed) activity.copy_id = random_hex();
  return activity;
}

// Either replies or throws.
void commit_submission(const ServiceParts& parts, const Caller& caller, Submission submission,
                       const Reply<Receipt>& reply) {
  parts.authorize_change(caller, Action::submit);
  SubmittedForm form{submission.document, submission.key.value_or(""), submission.digest,
                     submission.input_digest};
  JobSpec& spec = submission.spec;
  if (!submission.contents.empty() || submission.asks_scheduler)
    refuse_value("ActivityDocument", "besd:Content and besd:AskScheduler are only for a preview");
  Strings ignored = submission.findings.texts(Finding::ignored);
  std::ranges::move(parts.backend.ignored_in(spec), std::back_inserter(ignored));
  if (spec.notifies && !parts.settings.notices.sends(NoticeEvent::ended))
    ignored.emplace_back("besd:Notify: this site sends no notices of ends; on Slurm, --mail-type=END may do");
  // A retry gets its first answer, even if the job would be refused by now.
  if (!submission.digest.empty()) {
    const auto store = parts.store.read();
    if (const auto earlier = earlier_submission(*store, caller.owner, form))
      return reply(receipt_for_repeat(*store, *earlier, std::move(ignored)));
  }

  const Activity activity = admit_submission(parts, caller, submission, ignored);
  require_known_dependencies(parts, activity.account, spec);
  std::vector<ArrayElement> elements = make_elements(parts, caller, activity, submission, ignored);
  for (const ArrayElement& element : elements) form.row_bytes += size_of_row(element.row);
  Job job{activity, random_hex(), parts.settings.jobs_folder, std::move(spec)};
  if (!submission.credentials.empty()) parts.credentials.save(job.tag, submission.credentials);
  if (job.spec.has_caller_variables) parts.credentials.save_variables(job.tag, submission.variables);

  Reply<Submitted> committed = [&parts, caller, reply, tag = job.tag, account = activity.account,
                                ignored](Answer<Submitted> submitted) {
    if (!submitted || !submitted->is_new) parts.credentials.erase(tag);
    if (!submitted) return reply(tl::unexpected(submitted.error()));
    if (!submitted->is_new)
      return reply(
          answer_or_failure([&] { return receipt_for_repeat(*parts.store.read(), submitted->id, ignored); }));
    audit(caller, fmt::format("submit activity {} as {}", submitted->id, account));
    reply(Receipt{.id = submitted->id, .ignored = ignored});
  };
  const OwnerLimits limits{static_cast<Count>(parts.settings.most_unfinished_per_owner),
                           parts.settings.most_description_bytes_per_owner,
                           parts.settings.most_stored_bytes_per_owner};
  parts.engine.submit(std::move(job), std::move(form), limits,
                      replying_on(parts.pools.changes, caller, std::move(committed)), std::move(elements));
}

}  // namespace

Activity admit_submission(const ServiceParts& parts, const Caller& caller, Submission& submission,
                          Strings& ignored) {
  JobSpec& spec = submission.spec;
  validate(submission);
  spec.sort_awaited_files();
  Activity activity = activity_for(caller, submission);
  if (!parts.runner.may_act_as(activity.account)) {
    refuse(
        Refusal::not_authorized,
        "this service cannot run jobs as {}, since it has no accounts.launcher; ask the operator to set it",
        activity.account);
  }
  require_trust_with_own_account(parts, caller, activity.account);
  drop_repeated_projects(spec);
  resolve_relations(parts, caller, spec);
  locate_data(parts, activity, spec);
  check_mending(parts, caller, activity, spec, ignored);
  admit(parts, spec);
  return activity;
}

void Service::submit(const Caller& caller, Submission submission, const Reply<Receipt>& reply) const {
  // Making a sweep's jobs can take many seconds, which the caller's cancels must not wait for.
  WorkerPool* pool = submission.sweep_size > 0 ? &parts_.pools.sweeps : &parts_.pools.changes;
  // So can a question to the scheduler.
  if (submission.sweep_size == 0 && !submission.spec.scheduler_dependencies.empty())
    pool = &parts_.pools.files;
  start_on<Receipt>(*pool, caller, reply,
                    [&parts = parts_, caller, submission = std::move(submission), reply]() mutable {
                      commit_submission(parts, caller, std::move(submission), reply);
                    });
}

}  // namespace besd
