#include "service/execution/staging/staging_executor.h"

#include "service/model/activity/refusal.h"

namespace besd {

namespace {

// How long to wait for outputs that are missing. Only a job that ran well on another machine should have all
// its outputs.
Duration patience_for(const Activity& activity) {
  const bool ran_elsewhere = !activity.local_id.empty();
  return ran_elsewhere && activity.reason.code.empty() ? 10s : 0s;
}

// One owner may have half of the places. An owner with nothing under way always gets a place, so that other
// owners' slow transfers cannot shut anyone out.
bool has_place(const std::multiset<std::string>& busy, const std::string& owner, size_t places) {
  const size_t held = busy.count(owner);
  return held == 0 || (busy.size() < places && held < (places + 1) / 2);
}

}  // namespace

StagingExecutor::StagingExecutor(StagingRules rules, size_t most_at_once, Path journals,
                                 const RunnerClient& runner, const CredentialFiles& credentials)
    : WithMailbox("staging", 500ms),
      rules_(std::move(rules)),
      most_at_once_(most_at_once),
      journals_(std::move(journals)),
      runner_(runner),
      credentials_(credentials),
      watch_(journals_, [this] { wake(); }) {}

void StagingExecutor::admit(const JobSpec& spec) const {
  Strings objections;
  for (const Transfer& transfer : spec.transfers) {
    for (const std::string& uri : {transfer.source, transfer.target}) {
      if (uri.empty()) continue;
      if (const auto objection = rules_.judge_uri(parse_staging_uri(uri)))
        objections.push_back(fmt::format("DataStaging of {}: {}", in_quotes(transfer.file), *objection));
    }
  }
  if (!objections.empty()) throw Refusal(Refusal::unsupported, join(objections, "; "), objections);
}

Journal StagingExecutor::journal_of(const Job& job) const {
  return {journals_, job.tag + (job.activity.phase == Phase::staging_in ? ".in" : ".out")};
}

StagingExecutor::QueueName StagingExecutor::queue_of(const Job& job) {
  return {job.activity.owner.key(), job.activity.account};
}

void StagingExecutor::leave_queue(const Job& job) {
  const auto queue = waiting_.find(queue_of(job));
  if (queue == waiting_.end()) return;
  queue->second.erase(job.activity.id);
  if (queue->second.empty()) waiting_.erase(queue);
}

void StagingExecutor::take_over(const std::shared_ptr<const Job>& job) {
  const Activity& activity = job->activity;
  Task& task = tasks_[activity.id];
  task.job = job;
  if (!task.launched) task.launched = !journal_of(*job).inspect().notes.empty();
  if (task.reported) return;
  if (task.launched || activity.cancel_requested || under_way_.contains(activity.id)) {
    leave_queue(*job);
    under_way_.insert(activity.id);
  } else if (!activity.is_held_for_review()) {
    waiting_[queue_of(*job)].insert(activity.id);
  }
}

void StagingExecutor::drop(ActivityId id) {
  const auto task = tasks_.extract(id);
  if (!task) return;
  leave_queue(*task.mapped().job);
  under_way_.erase(id);
  journal_of(*task.mapped().job).remove();
}

void StagingExecutor::work() {
  carry_out_orders([this](const Order& order) {
    if (order.kind == Order::forget) return drop(order.id);
    take_over(order.job);
  });
  // The first orders are all the unfinished activities, so any other journal is left over.
  if (!recovered_) {
    recovered_ = true;
    std::set<std::string> tags;
    for (const auto& entry : tasks_) tags.insert(entry.second.job->tag);
    remove_other_journals(journals_, tags);
  }

  // From a copy, since a task that ends leaves the set.
  for (const ActivityId id : std::vector(under_way_.begin(), under_way_.end())) follow(id);
  launch_waiting();
}

// Launches the oldest task first, among the tasks whose owners have a place.
void StagingExecutor::launch_waiting() {
  std::multiset<std::string> busy;
  for (const ActivityId id : under_way_) busy.insert(tasks_.at(id).job->activity.owner.key());
  while (true) {
    std::optional<ActivityId> oldest;
    for (const auto& [name, ids] : waiting_) {
      const auto& [owner, account] = name;
      if (!has_place(busy, owner, most_at_once_) || pauses_.paused(account)) continue;
      if (!oldest || *ids.begin() < *oldest) oldest = *ids.begin();
    }
    if (!oldest) return;
    const Job& job = *tasks_.at(*oldest).job;
    leave_queue(job);
    under_way_.insert(*oldest);
    busy.insert(job.activity.owner.key());
    follow(*oldest);
  }
}

void StagingExecutor::follow(ActivityId id) {
  Task& task = tasks_.at(id);
  const Activity& activity = task.job->activity;
  if (pauses_.paused(activity.account)) return;
  try {
    const auto ending = advance(task);
    // A held task gives up its place, and a release hands the job over again.
    const bool is_paused = activity.is_held_for_review() && !activity.cancel_requested;
    if (!ending && is_paused && !journal_of(*task.job).is_at_work()) under_way_.erase(id);
    if (!ending) return;
    task.reported = true;
    under_way_.erase(id);
    const bool inwards = activity.phase == Phase::staging_in;
    events().report(id, {inwards ? Event::staged_in : Event::staged_out, current_time(), *ending});
  } catch (const std::exception& error) {
    problems_.failed("staging", error.what());
    pauses_.pause(activity.account);
  }
}

std::optional<Ending> StagingExecutor::advance(Task& task) {
  constexpr int most_launches = 5;
  const Job& job = *task.job;
  const Journal journal = journal_of(job);
  // The journal grows with each file, and so is read whole only once the task has stopped.
  TaskState state;
  if (task.launched) state = journal.is_at_work() ? TaskState{.alive = true} : journal.inspect();
  if (state.finished()) return ending_from(state.notes["result"]);
  if (state.alive && job.activity.cancel_requested) journal.ask_to_stop();
  if (state.alive) return std::nullopt;
  if (job.activity.cancel_requested) return Ending::by_request();
  if (job.activity.is_held_for_review()) return std::nullopt;
  if (task.launches >= most_launches)
    return Ending::failed(reason::staging, "the process that moves the files keeps being killed");

  // Unlike a job, a transfer that was lost is started again.
  Json request = job_request("stage", job);
  request.update({{"inwards", job.activity.phase == Phase::staging_in},
                  {"notes", state.notes},
                  {"rules", encode(rules_)},
                  {"credentials", credentials_.load(array_tag_in(job.tag))}});
  request["patience_milliseconds"] = patience_for(job.activity).count();
  try {
    task.launched = true;
    journal.launch(runner_, job.activity.account, request, {{"launched", to_milliseconds(current_time())}});
    if (state.claimed()) ++task.launches;
    problems_.worked("staging");
    return std::nullopt;
  } catch (const RunnerRefused& refused) {
    return Ending::failed(reason::staging, refused.what());
  }
}

}  // namespace besd
