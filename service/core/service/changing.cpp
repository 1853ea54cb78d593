// Submitting, terminating and administering. Each is checked here, committed by the engine, and then audited.
#include "common/bytes.h"
#include "service/core/service/admission.h"
#include "service/core/service/service_parts.h"
#include "service/model/activity/validation.h"

namespace besd {

namespace {

constexpr size_t longest_submit_key = 256;
constexpr Duration terminate_waits_for = 10s;

void validate(Submission& submission) {
  validate_job(submission.spec, submission.findings);
  if (submission.key && (submission.key->empty() || submission.key->size() > longest_submit_key)) {
    submission.findings.add_about("key", Finding::invalid,
                                  fmt::format("it must have 1 to {} bytes", longest_submit_key));
  }
  if (submission.input_digest.size() > longest_submit_key) {
    submission.findings.add_about("input_digest", Finding::invalid,
                                  fmt::format("it is longer than {} bytes", longest_submit_key));
  }
  if (!submission.input_digest.empty() && !submission.key)
    submission.findings.add_about("input_digest", Finding::invalid, "it has no effect without a submit key");
  submission.findings.refuse_if_any();
}

// Their order means nothing, so it must not change the job's digest.
JobSpec with_awaited_files_sorted(JobSpec spec) {
  Strings& awaited = spec.awaited_files;
  std::ranges::sort(awaited);
  awaited.erase(std::unique(awaited.begin(), awaited.end()), awaited.end());
  return spec;
}

// The digest is of the job as the client described it, before the site's settings add to it.
SubmittedForm form_of(Submission& submission) {
  SubmittedForm form{std::move(submission.document), submission.key.value_or("")};
  if (submission.key) form.digest = sha256_hex(encode(with_awaited_files_sorted(submission.spec)));
  form.input_digest = submission.input_digest;
  return form;
}

Receipt receipt_for_repeat(const StoreReader& store, ActivityId id) {
  Activity activity = find_activity(store, id);
  if (activity.phase != Phase::awaiting_files) return {id, true};
  return {id, true, store.files_to_come(store.job(std::move(activity)))};
}

Job admit(const ServiceParts& parts, const Caller& caller, JobSpec spec) {
  Activity activity{.owner = caller.owner, .account = choose_account(caller, spec), .name = spec.name};
  if (!spec.projects.empty()) activity.project = spec.projects.front();
  resolve_programs(spec, parts.settings);
  activity.requested = Requested::by(spec);
  parts.stager.admit(spec);
  if (!spec.executable.empty()) {
    parts.backend.admit(spec);
    refuse_if_it_can_never_fit(spec, *parts.nodes.snapshot(), *parts.backend.site_rules());
  }
  return {std::move(activity), random_token(), parts.settings.jobs_folder, std::move(spec)};
}

// Replies, unless it throws.
void commit_submission(const ServiceParts& parts, const Caller& caller, Submission submission,
                       const Reply<Receipt>& reply) {
  authorize(caller, Action::submit);
  SubmittedForm form = form_of(submission);
  // A retry gets its first answer, even if the job would be refused by now.
  const bool was_read_whole = !submission.findings.forbid_the_job();
  if (was_read_whole) {
    const auto store = parts.store.read();
    if (const auto earlier = earlier_submission(*store, caller.owner, form))
      return reply(receipt_for_repeat(*store, *earlier));
  }

  validate(submission);
  Job job = admit(parts, caller, with_awaited_files_sorted(std::move(submission.spec)));
  if (!submission.credentials.empty()) parts.credentials.save(job.token, submission.credentials);
  Reply<Submitted> committed = [&parts, caller, reply, token = job.token,
                                account = job.activity.account](Answer<Submitted> submitted) {
    if (!submitted || !submitted->is_new) parts.credentials.erase(token);
    if (!submitted) return reply(tl::unexpected(submitted.error()));
    if (!submitted->is_new)
      return reply(answer_or_failure([&] { return receipt_for_repeat(*parts.store.read(), submitted->id); }));
    audit(caller, fmt::format("submit activity {} as {}", submitted->id, account));
    reply(Receipt{submitted->id});
  };
  const OwnerLimits limits{static_cast<Count>(parts.settings.most_unfinished_per_owner),
                           parts.settings.most_description_bytes_per_owner};
  parts.engine.submit(std::move(job), std::move(form), limits,
                      replying_on(parts.pools.changes, caller, std::move(committed)));
}

Answer<Activity> termination_answer(const Answer<Activity>& now) {
  if (!now || now->state == State::cancelled) return now;
  if (now->has_ended()) {
    const std::string why = fmt::format("activity {} has already ended as {}", now->id, name_of(now->state));
    return tl::unexpected(Refusal::about(*now, Refusal::wrong_state, why));
  }
  const std::string why = fmt::format("activity {} is being terminated, and has not ended yet", now->id);
  return tl::unexpected(Refusal::about(*now, Refusal::eventually, why));
}

void wait_for_ends(const ServiceParts& parts, const Caller& caller, Answers<Activity> activities,
                   Reply<Answers<Activity>> reply) {
  // While the scheduler is away nothing will end, so the client is told at once.
  const auto contact = parts.backend.contact();
  const Duration wait = contact && !contact->reachable ? 0ms : terminate_waits_for;

  std::set<ActivityId> ids;
  for (const Answer<Activity>& activity : activities) {
    if (activity) ids.insert(activity->id);
  }
  ChangeFeed::Interest interest{.caller = caller.owner.key(),
                                .deadline = steady_now() + wait,
                                .pace = ChangeFeed::Pace::at_once,
                                .is_concerned = [ids = std::move(ids)](const Activity& changed) {
                                  return changed.has_ended() && ids.contains(changed.id);
                                }};

  auto look = [&parts, latest = std::make_shared<Answers<Activity>>(std::move(activities))] {
    const auto store = parts.store.read();
    Look<Answers<Activity>> found{.is_enough = true, .last_change = store->last_change()};
    for (Answer<Activity>& activity : *latest) {
      if (activity && !activity->has_ended()) activity = store->activity(activity->id).value_or(*activity);
      if (activity && !activity->has_ended()) found.is_enough = false;
      found.found.push_back(termination_answer(activity));
    }
    return found;
  };
  long_poll<Answers<Activity>>(
      {parts.changes, parts.pools.changes, std::move(interest), std::move(look), std::move(reply)});
}

}  // namespace

void Service::submit(const Caller& caller, Submission submission, const Reply<Receipt>& reply) const {
  start_on<Receipt>(parts_.pools.changes, caller, reply,
                    [&parts = parts_, caller, submission = std::move(submission), reply]() mutable {
                      commit_submission(parts, caller, std::move(submission), reply);
                    });
}

Strings Service::ignored_in(const Submission& submission) const {
  Strings ignored = submission.findings.texts(Finding::ignored);
  std::ranges::move(parts_.backend.ignored_in(submission.spec), std::back_inserter(ignored));
  return ignored;
}

void Service::terminate(const Caller& caller, std::vector<ActivityId> ids,
                        const Reply<Answers<Activity>>& reply) const {
  const auto permit = [caller](const Activity& activity) { authorize(caller, Action::terminate, activity); };
  const Reply<Answers<Activity>> committed = [&parts = parts_, caller,
                                              reply](Answer<Answers<Activity>> before) {
    if (!before) return reply(std::move(before));
    for (const Answer<Activity>& activity : *before) {
      if (activity && !activity->has_ended())
        audit(caller, fmt::format("terminate activity {}", activity->id));
    }
    wait_for_ends(parts, caller, std::move(*before), reply);
  };
  start_on(parts_.pools.changes, caller, reply,
           [&parts = parts_, caller, ids = std::move(ids), permit, committed] {
             authorize(caller, Action::terminate);
             parts.engine.cancel(ids, permit, replying_on(parts.pools.changes, caller, committed));
           });
}

void Service::set_accepting(const Caller& caller, bool accepting, const Reply<Done>& reply) const {
  const auto change = [accepting](Transaction& transaction) {
    transaction.store.set_accepting(accepting);
    return Done{};
  };
  const Reply<Done> committed = [caller, accepting, reply](Answer<Done> done) {
    if (done) audit(caller, accepting ? "start accepting new activities" : "stop accepting new activities");
    reply(std::move(done));
  };
  start_on(parts_.pools.changes, caller, reply, [&parts = parts_, caller, change, committed] {
    authorize(caller, Action::manage);
    parts.writer.write<Done>(change, replying_on(parts.pools.changes, caller, committed));
  });
}

}  // namespace besd
