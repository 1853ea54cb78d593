#include "service/core/engine/engine.h"

#include "common/bytes.h"
#include "service/accounts/runner_client/runner_client.h"
#include "service/core/engine/access.h"
#include "service/core/engine/admission.h"
#include "service/core/engine/node_reports.h"

namespace besd {

namespace {

constexpr Time terminate_waits_for = 10 * one_second;

std::optional<ActivityId> earlier_submission(const StoreReader& store, const Owner& owner,
                                             const SubmittedForm& form) {
  const auto earlier = form.key.empty() ? std::nullopt : store.find_submit_key(owner, form.key);
  if (!earlier) return std::nullopt;
  if (earlier->second != form.digest)
    refuse_value("besd:SubmitKey", fmt::format("{} was already used for a different job, activity {}",
                                               in_quotes(form.key), earlier->first));
  return earlier->first;
}

void check_room(const StoreReader& store, const Owner& owner, std::int64_t most_unfinished) {
  if (!store.accepting())
    refuse(Refusal::not_accepting, "an administrator has stopped the service from accepting new activities");
  if (store.total({owner.key()}, State::pending) + store.total({owner.key()}, State::running) >=
      static_cast<Count>(most_unfinished)) {
    refuse(Refusal::not_accepting, "{} already has {} unfinished activities (limits.unfinished_per_owner)",
           owner.name, most_unfinished);
  }
}

}  // namespace

Activity find_activity(const StoreReader& store, ActivityId id) {
  auto activity = store.activity(id);
  if (!activity && id <= 0)
    refuse(Refusal::unknown_activity, "the reference holds no besd:ActivityId of this service");
  if (!activity) refuse(Refusal::unknown_activity, "there is no activity {}", id);
  return std::move(*activity);
}

Engine::Engine(EngineParts parts)
    : parts_(parts), changes_(parts.store.read()->last_change()), writer_(parts.store.writer()) {
  persist_inventories(parts_.store, writer_, parts_.nodes);
  const auto store = parts_.store.read();
  std::set<std::string> tokens;
  for (const ListedActivity& listed : store->find({.states = {State::pending, State::running}}, unbounded)) {
    const auto job = std::make_shared<const Job>(store->job(find_activity(*store, listed.id)));
    tokens.insert(job->token);
    hand_over(job);
  }
  for (const auto& token : parts_.credentials.tokens()) {
    if (!tokens.contains(token)) parts_.credentials.erase(token);
  }
  parts_.stager.begin(*this);
  parts_.backend.begin(*this);
}

Engine::~Engine() {
  parts_.backend.stop();
  parts_.stager.stop();
}

void Engine::admit(const Caller& caller, Job& job) const {
  JobSpec& spec = job.spec;
  job.activity = {.owner = caller.owner,
                  .account = choose_account(caller, spec),
                  .name = spec.name,
                  .project = spec.projects.empty() ? "" : spec.projects.front()};
  resolve_programs(spec, parts_.settings);
  parts_.stager.admit(spec);
  if (spec.executable.empty()) return;
  parts_.backend.admit(spec);
  refuse_if_it_can_never_fit(parts_.backend.with_defaults(spec.needs), *parts_.nodes.snapshot());
}

ActivityId Engine::submit(const Caller& caller, Submission submission) {
  authorize(caller, Action::submit);
  const SubmittedForm form{std::move(submission.document), submission.key,
                           submission.key.empty() ? "" : sha256_hex(encode(submission.spec))};
  // A retry gets its first answer, even if the job would be refused by now.
  if (const auto earlier = earlier_submission(*parts_.store.read(), caller.owner, form)) return *earlier;

  Job job{.token = random_token(),
          .jobs_folder = parts_.settings.jobs_folder,
          .spec = std::move(submission.spec)};
  admit(caller, job);
  std::optional<ActivityId> earlier;
  try {
    if (!submission.credentials.empty()) parts_.credentials.save(job.token, submission.credentials);
    writer_.write([&](Transaction& transaction) {
      earlier = earlier_submission(transaction.store, caller.owner, form);
      if (earlier) return;
      check_room(transaction.store, caller.owner, parts_.settings.most_unfinished_per_owner);
      job.activity.submitted = current_time();
      begin_lifecycle(job.activity, job.spec);
      transaction.store.insert(job, form);
      follow_up(transaction, job, std::nullopt);
    });
  } catch (const std::exception&) {
    parts_.credentials.erase(job.token);
    throw;
  }
  if (earlier) {
    parts_.credentials.erase(job.token);
    return *earlier;
  }
  audit(caller, fmt::format("submit activity {} as {}", job.activity.id, job.activity.account));
  return job.activity.id;
}

std::vector<Answer<Activity>> Engine::terminate(const Caller& caller, const std::vector<ActivityId>& ids) {
  authorize(caller, Action::terminate);
  std::vector<Answer<Activity>> answers;
  writer_.write([&](Transaction& transaction) {
    answers.clear();
    for (const ActivityId id : ids) {
      answers.push_back(answer_of([&] {
        Activity activity = find_activity(transaction.store, id);
        authorize(caller, Action::terminate, activity);
        apply_event(transaction, activity, {Event::cancel, current_time()});
        return activity;
      }));
    }
  });
  for (const auto& answer : answers) {
    if (answer && !answer->has_ended()) audit(caller, fmt::format("terminate activity {}", answer->id));
  }

  const bool outage = !parts_.backend.contact().value_or(SchedulerContact{true}).reachable;
  const Time deadline = current_time() + (outage ? 0 : terminate_waits_for);
  for (bool last_look = false;;) {
    auto store = parts_.store.read();
    const std::int64_t seen = store->last_change();
    bool all_ended = true;
    for (auto& answer : answers) {
      if (!answer || answer->has_ended() || (!all_ended && !last_look)) continue;
      answer = store->activity(answer->id).value_or(*answer);
      all_ended = all_ended && answer->has_ended();
    }
    store.reset();
    if (all_ended || last_look) return answers;
    last_look = !changes_.wait(seen, deadline);
  }
}

void Engine::set_accepting(const Caller& caller, bool accepting) {
  authorize(caller, Action::manage);
  writer_.write([&](Transaction& transaction) { transaction.store.set_accepting(accepting); });
  audit(caller, accepting ? "start accepting new activities" : "stop accepting new activities");
}

void Engine::note_arrival(const Job& job, const std::string& file) {
  writer_.write([&](Transaction& transaction) {
    const Activity activity = find_activity(transaction.store, job.activity.id);
    transaction.store.note_arrival(activity.id, file);
    if (transaction.store.arrived_files(activity.id).size() == job.spec.awaited_files.size())
      apply_event(transaction, activity, {Event::awaited, current_time()});
  });
}

void Engine::report(ActivityId id, Event event) {
  writer_.write_eventually([this, id, event = std::move(event)](Transaction& transaction) {
    if (auto activity = transaction.store.activity(id)) apply_event(transaction, std::move(*activity), event);
  });
}

void Engine::discover(Activity activity, Event event) {
  apply(activity, event);
  writer_.write_eventually([this, activity = std::move(activity)](Transaction& transaction) mutable {
    if (transaction.store.knows_scheduler_key(activity.scheduler_key)) return;
    transaction.store.insert(activity);
    follow_up(transaction, {activity}, std::nullopt);
  });
}

bool Engine::flush() {
  return answer_of([this] {
           writer_.write([](Transaction& /*nothing*/) {});
           return true;
         })
      .has_value();
}

void Engine::apply_event(Transaction& transaction, Activity activity, const Event& event) {
  const Activity before = activity;
  apply(activity, event);
  if (activity == before) return;
  transaction.store.update(activity, before);
  const bool same_hands = executor_for(activity.phase) == executor_for(before.phase) &&
                          !activity.has_ended() &&
                          (activity.phase == before.phase || executor_for(before.phase) == &parts_.backend);
  if (same_hands && activity.cancel_requested == before.cancel_requested) {
    transaction.after_commit.emplace_back([this, change = activity.change] { changes_.publish(change); });
  } else {
    follow_up(transaction, transaction.store.job(std::move(activity)),
              same_hands ? std::nullopt : std::optional(before.phase));
  }
}

void Engine::follow_up(Transaction& transaction, Job job, std::optional<Phase> left) {
  transaction.after_commit.emplace_back([this, left, job = std::make_shared<const Job>(std::move(job))] {
    if (Executor* previous = left ? executor_for(*left) : nullptr) previous->forget(job->activity);
    if (left && job->activity.has_ended()) clean_up(job, *left);
    hand_over(job);
    changes_.publish(job->activity.change);
  });
}

Executor* Engine::executor_for(Phase phase) const {
  if (phase == Phase::staging_in || phase == Phase::staging_out) return &parts_.stager;
  return phase == Phase::queued || phase == Phase::executing ? &parts_.backend : nullptr;
}

void Engine::hand_over(const std::shared_ptr<const Job>& job) const {
  if (Executor* executor = executor_for(job->activity.phase))
    job->activity.cancel_requested ? executor->cancel(job) : executor->start(job);
}

void Engine::clean_up(const std::shared_ptr<const Job>& job, Phase left) {
  if (job->spec.transfers.empty()) return;
  parts_.credentials.erase(job->token);
  // Staging out deletes these itself, and keeps any that it could not save.
  const bool deleted = left == Phase::staging_out && job->activity.state != State::cancelled;
  if (!deleted && std::ranges::count(job->spec.transfers, true, &Transfer::delete_at_end) > 0) {
    chores_.post(
        [this, job] { parts_.runner.call(job->activity.account, job_request("delete-staged", *job)); });
  }
}

}  // namespace besd
