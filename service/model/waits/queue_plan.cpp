#include "service/model/waits/queue_plan.h"

#include <algorithm>

#include "dynattrs/model/hostlist.h"

namespace besd {

namespace {

// About a tenth of a second, in steps of a timetable.
constexpr Count most_planning_work = 3'000'000;
constexpr Count work_of_judging_a_node = 10;
// For a job that is overdue, or whose nodes are being cleared.
constexpr double any_moment = 1;

double limit_in_seconds(const Demand& demand) {
  return demand.seconds ? static_cast<double>(*demand.seconds) : for_ever;
}

// An even part of what the job has on all of its nodes.
Amounts even_share(const Activity& job, Count node_count, const Node& node,
                   const std::vector<Count>& others) {
  const auto part_of = [&](std::optional<std::int64_t> given, std::optional<std::int64_t> asked) {
    return static_cast<Count>(given.value_or(asked.value_or(0))) / node_count;
  };
  const Usage& usage = job.usage;
  Amounts share{part_of(usage.processors, job.requested.processors),
                part_of(usage.memory_bytes, job.requested.memory_bytes)};
  const Count gpus = part_of(usage.gpus, job.requested.gpus);
  if (gpus == 0) return share;
  auto taken = take_resources({{"gpu", usage.gpu_model, gpus}}, node.inventory->resources, others);
  if (!taken) taken = take_resources({{"gpu", "", gpus}}, node.inventory->resources, others);
  share.resources = taken.value_or(std::vector<Count>());
  return share;
}

struct Start {
  Slot slot;
  double length = 0;
};

// In whichever of its partitions the job starts first.
Start first_start(Timetable& timetable, const std::vector<Demand>& demands, double not_before,
                  const std::function<double(double limit)>& length_for) {
  Start first;
  for (const Demand& demand : demands) {
    const double length = std::max(any_moment, length_for(limit_in_seconds(demand)));
    Slot slot = timetable.find_slot(demand, length, not_before);
    if (slot.start < first.slot.start) first = {std::move(slot), length};
  }
  return first;
}

}  // namespace

QueuePlan::QueuePlan(const Workload& workload, const Nodes& nodes, const SiteRules& rules, Time now)
    : workload_(workload), nodes_(nodes), rules_(rules), now_(now) {
  find_shares();
}

void QueuePlan::find_shares() {
  std::unordered_map<std::string_view, Occupied> by_name;
  for (const Node* node : nodes_) {
    if (node->allocation) by_name[node->name].node = node;
  }
  std::set<ActivityId> running;
  for (size_t index = 0; index < workload_.running.size(); ++index) {
    const Activity& job = workload_.running[index];
    running.insert(job.id);
    const Strings names = expand_hostlist(job.nodes);
    for (const auto& name : names) {
      const auto found = by_name.find(name);
      if (found == by_name.end()) continue;
      Occupied& occupied = found->second;
      std::vector<Count> others(occupied.node->inventory->resources.size());
      for (const Share& share : occupied.shares) {
        for (size_t i = 0; i < share.amounts.resources.size(); ++i) others[i] += share.amounts.resources[i];
      }
      occupied.shares.push_back({index, even_share(job, names.size(), *occupied.node, others)});
    }
  }
  for (auto& [name, occupied] : by_name) {
    settle(occupied, running);
    if (!occupied.shares.empty() || !occupied.unexplained.is_nothing())
      occupied_.push_back(std::move(occupied));
  }
}

// Makes the jobs' shares agree with the node's allocation, which is the scheduler's own word.
void QueuePlan::settle(Occupied& occupied, const std::set<ActivityId>& running) const {
  const Allocation& allocation = *occupied.node->allocation;
  occupied.unexplained = {allocation.processors, allocation.memory_bytes, allocation.resources};
  for (Share& share : occupied.shares) {
    const bool may_be_unlisted = workload_.running[share.job].started > now_ - nodes_lag_by;
    if (!may_be_unlisted) share.amounts.lower_to(occupied.unexplained);
    occupied.unexplained.subtract(share.amounts);
  }
  occupied.has_ended_job =
      std::ranges::any_of(allocation.activities, [&](ActivityId id) { return !running.contains(id); });
}

// Nobody tells us when a reservation ends.
void QueuePlan::book_reservations(Timetable& timetable) const {
  for (const Node* node : nodes_) {
    if (!node->allocation) continue;
    for (const Reserved& reserved : node->allocation->reserved) {
      const double from = std::max(0.0, in_seconds(reserved.from.value_or(now_) - now_));
      timetable.book(*node, {reserved.processors}, from, for_ever);
    }
  }
}

void QueuePlan::book_running(Timetable& timetable, const RunTime& run_time) const {
  std::vector<double> ends;
  for (const Activity& job : workload_.running) {
    const auto limit = job.usage.time_limit ? job.usage.time_limit : job.requested.wall_time;
    const double elapsed = in_seconds(now_ - job.started.value_or(now_));
    ends.push_back(
        std::max(any_moment, run_time(job, limit ? in_seconds(*limit) : for_ever, elapsed) - elapsed));
  }
  for (const Occupied& occupied : occupied_) {
    double last_end = occupied.shares.empty() ? for_ever : 0;
    for (const Share& share : occupied.shares) {
      timetable.book(*occupied.node, share.amounts, 0, ends[share.job]);
      last_end = std::max(last_end, ends[share.job]);
    }
    timetable.book(*occupied.node, occupied.unexplained, 0, occupied.has_ended_job ? any_moment : last_end);
  }
}

// Most of a queue asks for the same few things.
const std::vector<Demand>& QueuePlan::demands_of(const WaitingJob& job) {
  const std::vector<Demand>*& known = demands_by_job_[job.activity.id];
  if (known != nullptr) return *known;
  FitQuestion question{.needs = job.needs, .now = now_, .ignores_limits = true};
  if (const auto limit = job.activity.requested.wall_time) question.wall_seconds = *limit / 1s;
  const std::string request = encode(JobSpec{.wall_seconds = question.wall_seconds, .needs = job.needs});
  const auto [entry, is_new] = demands_by_request_.try_emplace(request);
  if (is_new) {
    entry->second = demands_at_site(question, nodes_, rules_);
    work_done_ += work_of_judging_a_node * nodes_.size();
  }
  known = &entry->second;
  return *known;
}

std::optional<double> QueuePlan::start_of(const std::vector<Demand>& job, const RunTime& run_time) {
  if (work_done_ > most_planning_work) return std::nullopt;
  Timetable timetable;
  timetable.most_steps = most_planning_work;
  book_reservations(timetable);
  book_running(timetable, run_time);
  double not_before = 0;
  for (const WaitingJob& waiting : workload_.waiting) {
    work_done_ += std::exchange(timetable.steps_read, 0);
    if (work_done_ > most_planning_work) return std::nullopt;
    const std::vector<Demand>& demands = demands_of(waiting);
    if (demands.empty()) continue;
    const Start start = first_start(timetable, demands, not_before,
                                    [&](double limit) { return run_time(waiting.activity, limit, 0); });
    if (start.slot.start == 0 && waiting.is_passed_over) continue;
    timetable.book(start.slot, start.length);
    if (!workload_.backfills) not_before = start.slot.start;
    if (not_before == for_ever) break;
  }
  const double start =
      not_before == for_ever ? for_ever : first_start(timetable, job, not_before, std::identity()).slot.start;
  work_done_ += timetable.steps_read;
  if (work_done_ > most_planning_work) return std::nullopt;
  return start;
}

bool QueuePlan::starts_alone(const std::vector<Demand>& job) const {
  Timetable timetable;
  timetable.most_steps = most_planning_work;
  book_reservations(timetable);
  return first_start(timetable, job, 0, std::identity()).slot.start != for_ever;
}

}  // namespace besd
