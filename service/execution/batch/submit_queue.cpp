#include "service/execution/batch/submit_queue.h"

#include <utility>

namespace besd {

namespace {

// For this long after the queue was full, room is scarce, so each turn is for one job.
constexpr Duration crowded_for = 10s;
// While room is scarce, turns do not overlap either, unless a turn seems stuck.
constexpr Duration stuck_after = 1s;

}  // namespace

SubmitQueue::LaneName SubmitQueue::lane_of(const Job& job) {
  return {job.activity.account, job.spec.needs.partition, job.activity.project, job.spec.quality_of_service};
}

void SubmitQueue::add(const Job& job, SteadyTime not_before) {
  const ActivityId id = job.activity.id;
  entries_[id] = {lane_of(job), not_before};
  if (job.spec.waits_for_namesakes) {
    in_order_[job.activity.account].insert(id);
    turns_.keep_order(job.activity.account, true);
  }
  if (not_before == SteadyTime::min()) {
    enter_lane(id, lane_of(job));
  } else {
    delayed_.emplace(not_before, id);
  }
}

void SubmitQueue::remove(ActivityId id) {
  const auto removed = entries_.extract(id);
  if (!removed) return;
  const Entry& entry = removed.mapped();
  delayed_.erase({entry.not_before, id});
  turns_.remove(entry.lane.account, id);
  std::set<ActivityId>& in_order = in_order_[entry.lane.account];
  in_order.erase(id);
  turns_.keep_order(entry.lane.account, !in_order.empty());
  const auto lane = lanes_.find(entry.lane);
  if (lane == lanes_.end()) return;
  lane->second.jobs.erase(id);
  if (lane->second.jobs.empty()) lanes_.erase(lane);
}

std::optional<SubmitQueue::Batch> SubmitQueue::next(SteadyTime now) {
  reopen_what_is_due(now);
  if (now < full_until_) return std::nullopt;
  const bool is_crowded = now < crowded_until_;
  if (is_crowded && turns_.under_way() > 0 && now - last_began_ < stuck_after) return std::nullopt;
  auto batch = is_crowded ? turns_.next(now, 1) : turns_.next(now);
  if (!batch) return std::nullopt;
  last_began_ = now;
  for (const ActivityId id : batch->items) remove(id);
  return batch;
}

void SubmitQueue::note_success(const Job& job) {
  waits_for_room_.erase(job.activity.account);
  turns_.allow_overlap(job.activity.account, true);
  const auto passed_over = waits_for_room_.find(std::exchange(last_without_room_, ""));
  if (passed_over != waits_for_room_.end()) ++passed_over->second.times_passed_over;
  // There is room, so the accounts that wait for room have their turns now, and this account does not take
  // all the room.
  for (const auto& [account, wait] : waits_for_room_) {
    if (!wait.is_singled_out()) turns_.pause(account, SteadyTime::min());
  }
  if (const auto lane = lanes_.find(lane_of(job)); lane != lanes_.end()) lane->second.limit.clear();
}

void SubmitQueue::note_limit(const Job& job, std::string why, SteadyTime retry_at) {
  Lane& lane = lanes_[lane_of(job)];
  const bool was_closed = lane.closed_until.has_value();
  lane.limit = std::move(why);
  lane.closed_until = retry_at;
  if (was_closed) return;
  for (const ActivityId id : lane.jobs) turns_.remove(job.activity.account, id);
}

void SubmitQueue::note_full_queue(const Job& job, std::string why, SteadyTime retry_at) {
  const std::string& account = job.activity.account;
  WaitForRoom& wait = waits_for_room_[account];
  wait.why = std::move(why);
  turns_.pause(account, retry_at);
  if (wait.is_singled_out()) return;

  crowded_until_ = retry_at + crowded_for;
  // The room has just run out, so everyone waits, and this account is first in line when there is room again.
  if (last_without_room_.empty()) {
    full_until_ = retry_at;
    turns_.give_next_turn_to(account);
  }
  last_without_room_ = account;
}

std::string SubmitQueue::obstacle_for(const Job& job) const {
  const auto lane = lanes_.find(lane_of(job));
  if (lane != lanes_.end() && !lane->second.limit.empty()) return lane->second.limit;
  const auto wait = waits_for_room_.find(job.activity.account);
  return wait != waits_for_room_.end() ? wait->second.why : "";
}

void SubmitQueue::enter_lane(ActivityId id, const LaneName& name) {
  Lane& lane = lanes_[name];
  lane.jobs.insert(id);
  if (!lane.closed_until) turns_.add(name.account, id);
}

void SubmitQueue::reopen_what_is_due(SteadyTime now) {
  while (!delayed_.empty() && delayed_.begin()->first <= now) {
    const ActivityId id = delayed_.begin()->second;
    delayed_.erase(delayed_.begin());
    enter_lane(id, entries_.at(id).lane);
  }
  for (auto& [name, lane] : lanes_) {
    if (!lane.closed_until || now < *lane.closed_until) continue;
    lane.closed_until.reset();
    for (const ActivityId id : lane.jobs) turns_.add(name.account, id);
  }
}

}  // namespace besd
