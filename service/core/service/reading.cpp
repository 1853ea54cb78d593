// Questions about named activities. Each question is answered from one transaction of the store, never the
// scheduler.
#include "service/core/notices/notifier.h"
#include "service/core/service/accounting_reader.h"
#include "service/core/service/distinct_ids.h"
#include "service/core/service/node_listing.h"

namespace besd {

namespace {

constexpr size_t largest_documents_answer = 32 << 20;

// One item's refusal costs the other items nothing.
template <class T, class Make>
Answers<T> answer_each(const ServiceParts& parts, const Caller& caller, Action action,
                       const std::vector<ActivityId>& ids, Make make) {
  authorize(caller, action);
  const auto store = parts.store.read();
  const DistinctIds distinct(ids);
  Answers<T> answers;
  answers.reserve(distinct.ids().size());
  for (const ActivityId id : distinct.ids())
    answers.push_back(answer_of([&] { return make(*store, parts.permitted(caller, action, *store, id)); }));
  return distinct.for_each_item(std::move(answers));
}

// Of the job's description, which may be large, a usage record needs only the projects.
Job job_for_record(const StoreReader& store, Activity activity) {
  Job job = store.job(std::move(activity));
  return {std::move(job.activity),
          job.tag,
          job.jobs_folder,
          {.projects = std::move(job.spec.projects), .is_swept = job.spec.is_swept}};
}

}  // namespace

bool ServiceParts::private_listing() const {
  if (settings.listing == Listing::automatic) return backend.keeps_jobs_private();
  return settings.listing == Listing::own;
}

Holdings ServiceParts::visible_to(const Caller& caller) const {
  if (scope_of(caller, Action::list, private_listing()) == Scope::own) return caller.holdings();
  return {};
}

void ServiceParts::authorize_change(const Caller& caller, Action action) const {
  authorize(caller, action);
  if (!settings.only_watches) return;
  refuse(action == Action::submit ? Refusal::not_accepting : Refusal::not_authorized,
         "this service only watches the cluster (backend.watch_only), so nobody may {} through it; use the "
         "scheduler's own commands",
         name_of(action));
}

Activity ServiceParts::permitted(const Caller& caller, Action action, const StoreReader& reader,
                                 ActivityId id) const {
  Activity activity = find_activity(reader, id);
  authorize(caller, action, activity, private_listing());
  return activity;
}

ActivityId Service::id_of_local_job(const Caller& caller, const std::string& typed_id) const {
  authorize(caller, Action::read_state);
  // "17+1" is a component of the heterogeneous job 17.
  const std::string local_id(split(typed_id, "+").front());
  const auto store = parts_.store.read();
  // Slurm gives ids out again, and a job from its accounting may be older than its activity's id suggests.
  const ActivityQuery query{
      .visible = parts_.visible_to(caller), .local_ids = {local_id}, .newest_first = true};
  const auto found = store->find(query, {.key = SortKey::submitted}, 1);
  if (found.empty() || local_id.empty())
    refuse(Refusal::unknown_activity,
           "there is no job with the Slurm id {}; check the id, or if the job is new, try again in a few "
           "seconds",
           in_quotes(local_id));
  // An array's id also finds the array's elements.
  const Activity activity = find_activity(*store, found.front());
  return activity.local_id == local_id ? activity.id : activity.parent.value_or(activity.id);
}

Answers<Activity> Service::states(const Caller& caller, const std::vector<ActivityId>& ids) const {
  const auto as_it_is = [](const StoreReader& /*store*/, Activity activity) { return activity; };
  return answer_each<Activity>(parts_, caller, Action::read_state, ids, as_it_is);
}

Answers<DocumentedActivity> Service::documents(const Caller& caller,
                                               const std::vector<ActivityId>& ids) const {
  std::map<ActivityId, size_t> times_named;
  for (const ActivityId id : ids) ++times_named[id];
  size_t size = 0;
  bool too_large = false;
  const auto with_document = [&](const StoreReader& store, Activity activity) {
    auto document = too_large ? std::nullopt : store.document(activity.id);
    if (document) size += document->text.size() * times_named.at(activity.id);
    // One document is given however large it is.
    too_large = size > largest_documents_answer && ids.size() > 1;
    if (too_large) document.reset();
    return DocumentedActivity{std::move(activity), std::move(document)};
  };
  auto answers = answer_each<DocumentedActivity>(parts_, caller, Action::read_contents, ids, with_document);
  if (too_large)
    refuse_value("ActivityIdentifier", "the documents come to more than 32 MiB; ask for fewer at a time");
  return answers;
}

std::vector<Activity> Service::jobs_of(const Caller& caller, ActivityId id) const {
  const auto store = parts_.store.read();
  const Activity activity = parts_.permitted(caller, Action::read_contents, *store, id);
  if (!activity.is_array()) return {activity};
  std::vector<Activity> elements;
  for (const ActivityId element : store->find({.arrays = {id}}, unbounded))
    elements.push_back(find_activity(*store, element));
  return elements;
}

Answers<Job> Service::usage(const Caller& caller, const std::vector<ActivityId>& ids) const {
  std::map<ActivityId, Job> arrays;  // So that an array's description is read once for all of its elements.
  const auto ended_job = [&arrays](const StoreReader& store, Activity activity) {
    if (!activity.has_ended()) {
      const std::string why = fmt::format("job {} has not ended, so it has no usage record yet", activity.id);
      throw Refusal::about(activity, Refusal::wrong_state, why);
    }
    if (!activity.parent) return job_for_record(store, std::move(activity));
    const auto [array, is_new] = arrays.try_emplace(*activity.parent);
    if (is_new) array->second = job_for_record(store, {.id = *activity.parent});
    if (array->second.spec.is_swept) return job_for_record(store, std::move(activity));
    return element_job(array->second, std::move(activity));
  };
  return answer_each<Job>(parts_, caller, Action::read_contents, ids, ended_job);
}

Health Service::health(const Caller& caller) const {
  authorize(caller, Action::read_metrics);
  const auto store = parts_.store.read();
  Health health{.nodes = parts_.nodes.snapshot(),
                .scheduler = parts_.backend.contact(),
                .accepting = store->accepting(),
                .store_writable = parts_.writer.healthy(),
                .history_writable = parts_.recorder.is_healthy(),
                .notices_waiting = parts_.notifier.waiting(),
                .blind_spots = blind_spots_of(parts_, steady_now())};
  if (const auto accounting = parts_.accounting.status())
    health.accounting_answers = accounting->problem.empty();
  const Holdings visible = parts_.visible_to(caller);
  for (size_t index = 0; index < names_of<State>.size(); ++index) {
    const auto state = static_cast<State>(index);
    health.activities[state] = store->total_of(visible, state);
  }
  return health;
}

std::optional<SchedulerContact> Service::scheduler_contact() const { return parts_.backend.contact(); }

std::string Service::backend_name() const { return parts_.backend.name(); }

}  // namespace besd
