// Changing jobs that wait. If the scheduler has a job, the scheduler is asked first, and may refuse. Only
// then is the change committed.
#include "service/core/service/admission.h"
#include "service/core/service/arrays.h"
#include "service/core/service/distinct_ids.h"
#include "service/core/service/service_parts.h"
#include "service/model/activity/validation.h"

namespace besd {

namespace {

// A job that has just been submitted reaches the scheduler within moments.
constexpr Duration arrival_awaited_for = 3s;

// The activity itself, or an array's elements.
std::vector<Activity> waiting_jobs_of(const StoreReader& store, const Activity& activity) {
  std::vector<Activity> jobs;
  for (const ActivityId id :
       activity.is_array() ? store.unfinished_elements_of(activity.id) : std::vector{activity.id}) {
    if (Activity job = find_activity(store, id); is_waiting(job)) jobs.push_back(std::move(job));
  }
  return jobs;
}

bool is_on_its_way_to_scheduler(const Activity& job) {
  return job.phase == Phase::queued && job.local_id.empty() && job.reason.text == waiting_for_its_turn;
}

// Of an array, the first element to wait tells as much as all would.
bool has_job_on_its_way(const StoreReader& store, ActivityId id) {
  const auto activity = store.activity(id);
  if (!activity || !activity->is_array()) return activity && is_on_its_way_to_scheduler(*activity);
  const auto first = store.find({.arrays = {id}, .states = {State::pending}}, 1);
  return !first.empty() && is_on_its_way_to_scheduler(find_activity(store, first.front()));
}

class UpdatePlanner {
 public:
  UpdatePlanner(const ServiceParts& parts, const Caller& caller, const JobUpdate& update)
      : parts_(parts), caller_(caller), update_(update) {}

  // Throws a Refusal, which leaves the store as it is.
  PlannedUpdate plan(ActivityId id) const {
    PlannedUpdate planned{.id = id};
    Strings local_ids;
    std::string account;
    {
      const auto store = parts_.store.read();
      const Activity activity = parts_.permitted(caller_, Action::update, *store, id);
      account = activity.account;
      for (const Activity& job : jobs_to_change(*store, activity)) {
        planned.jobs[job.id] = /*scheduler_knows=*/!job.local_id.empty();
        if (!job.local_id.empty()) local_ids.push_back(job.local_id);
      }
      add_descriptions(*store, activity, /*needs_admission=*/local_ids.empty(), planned);
    }
    if (!local_ids.empty()) parts_.backend.update_in_scheduler(account, local_ids, update_.changes);
    return planned;
  }

 private:
  [[noreturn]] static void refuse_update(const Activity& activity, std::string_view why) {
    throw Refusal::about(activity, Refusal::wrong_state,
                         fmt::format("cannot update job {}: {}", activity.id, why));
  }

  std::vector<Activity> jobs_to_change(const StoreReader& store, const Activity& activity) const {
    std::vector<Activity> jobs = waiting_jobs_of(store, activity);
    if (jobs.empty())
      refuse_update(activity, "it no longer waits; once it has ended, bes rerun runs it with other options");
    if (parts_.engine.is_stranded(jobs.front()))
      refuse_update(activity, "it belongs to a back end that the service no longer uses");
    if (activity.parent && activity.local_id.empty())
      refuse_update(activity, fmt::format("it shares its description with its array, so update job {}",
                                          *activity.parent));
    if (activity.is_array() && activity.rerun_as)
      refuse_update(activity, fmt::format("its rerun has a description of its own, so update job {}",
                                          jobs.front().parent.value_or(0)));
    if (activity.is_array()) {
      Activity changed = activity;
      show_changes(changed, update_.changes);
      require_small_elements(changed, jobs.size());
    }
    return jobs;
  }

  // A later submission, and a rerun, must get what the job asks for now.
  void add_descriptions(const StoreReader& store, const Activity& activity, bool needs_admission,
                        PlannedUpdate& planned) const {
    Job job = store.job(activity);
    if (!job.ours() || activity.parent) return;
    update_.change_description(job.spec);
    if (JobSpec trial = job.spec; needs_admission) admit(parts_, trial);
    planned.descriptions[activity.id] = encode(job.spec);
    planned.document = update_.changed_document(store.document(activity.id).value());
    if (!job.spec.is_swept && job.spec.retries == 0) return;
    for (const auto& [id, scheduler_knows] : planned.jobs) {
      Activity waiting = find_activity(store, id);
      if (!job.spec.is_swept && waiting.attempt() == 0) continue;
      JobSpec spec = store.job(std::move(waiting)).spec;
      update_.change_description(spec);
      planned.descriptions[id] = encode(spec);
    }
  }

  const ServiceParts& parts_;
  const Caller& caller_;
  const JobUpdate& update_;
};

void carry_out_update(const ServiceParts& parts, const Caller& caller, const std::vector<ActivityId>& ids,
                      const JobUpdate& update, const Reply<Answers<Activity>>& reply) {
  const DistinctIds distinct(ids);
  const UpdatePlanner planner(parts, caller, update);
  Answers<PlannedUpdate> plans;
  for (const ActivityId id : distinct.ids()) plans.push_back(answer_of([&] { return planner.plan(id); }));
  const Reply<Answers<Activity>> committed = [caller, distinct, reply](Answer<Answers<Activity>> after) {
    if (!after) return reply(std::move(after));
    for (const Answer<Activity>& activity : *after) {
      if (activity) audit(caller, fmt::format("update activity {}", activity->id));
    }
    reply(distinct.for_each_item(std::move(*after)));
  };
  parts.engine.update(std::move(plans), update.changes, replying_on(parts.pools.changes, caller, committed));
}

void begin_update(const ServiceParts& parts, const Caller& caller, const std::vector<ActivityId>& ids,
                  const JobUpdate& update, const Reply<Answers<Activity>>& reply) {
  parts.authorize_change(caller, Action::update);
  Findings findings;
  validate_changes(update.changes, findings);
  findings.refuse_if_any();

  const auto contact = parts.backend.contact();
  const auto is_named = [named = std::set(ids.begin(), ids.end())](const Activity& changed) {
    return named.contains(changed.id) || named.contains(changed.parent.value_or(0));
  };
  ChangeFeed::Interest interest{
      .caller = caller.owner.key(),
      .deadline = steady_now() + (contact && contact->reachable ? arrival_awaited_for : 0s),
      .pace = ChangeFeed::Pace::at_once,
      .is_concerned = is_named};
  auto look = [&parts, ids] {
    const auto store = parts.store.read();
    const std::int64_t last_change = store->last_change();
    const auto is_awaited = [&](ActivityId id) { return has_job_on_its_way(*store, id); };
    return Look<Done>{.is_enough = std::ranges::none_of(ids, is_awaited), .last_change = last_change};
  };
  auto go_on = [&parts, caller, ids, update, reply](const Answer<Done>& waited) {
    if (!waited) return reply(tl::unexpected(waited.error()));
    // A slow scheduler must not hold up the caller's cancels.
    start_on(parts.pools.files, caller, reply,
             [&parts, caller, ids, update, reply] { carry_out_update(parts, caller, ids, update, reply); });
  };
  long_poll<Done>(
      {parts.changes, parts.pools.changes, std::move(interest), std::move(look), std::move(go_on)});
}

}  // namespace

void Service::update(const Caller& caller, std::vector<ActivityId> ids, JobUpdate update,
                     const Reply<Answers<Activity>>& reply) const {
  start_on(parts_.pools.changes, caller, reply,
           [&parts = parts_, caller, ids = std::move(ids), update = std::move(update), reply] {
             begin_update(parts, caller, ids, update, reply);
           });
}

}  // namespace besd
