// The part of BatchTracker that finds each activity in a listing. An id alone is no identity, since a
// scheduler that crashes gives ids out again.
#include <unordered_map>

#include "dynattrs/model/hostlist.h"
#include "service/execution/batch/outside_job.h"
#include "service/execution/batch/tracker.h"

namespace besd {

namespace {

// Longer than any submit that was under way can take to arrive.
constexpr Duration late_copies_awaited_for = 10min;

// A requeue changes a job's key. Without a requeue, another key is another job, which was given the same id.
bool is_same_job(const ListedJob& row, const TrackedJob& tracked) {
  if (row.key == tracked.scheduler_key) return true;
  return tracked.scheduler_key.starts_with(row.identity) && (row.restarts > 0 || row.is_leaving);
}

bool is_of_earlier_attempt(const ListedJob& row, const TrackedJob& tracked) {
  // A row shows no attempt if the site submits a copy of our script.
  return row.id != tracked.local_id && row.attempt < tracked.job->activity.attempt();
}

}  // namespace

std::set<std::string> BatchTracker::accounts_with_jobs() const {
  std::set<std::string> accounts;
  for (const auto& [id, tracked] : jobs_) accounts.insert(tracked.account());
  return accounts;
}

void BatchTracker::take_listing(JobListing listing, std::optional<std::vector<ListedNode>> nodes) {
  correct_tags(listing.jobs);
  Copies foreign_jobs;
  CopiesByActivity copies = match(listing.jobs, foreign_jobs);
  drop_earlier_attempts(copies);
  // Nodes first, so that whoever sees a job's new state also sees the job's allocation, if this poll has the
  // nodes.
  note_where_jobs_run(copies, !listing.leaves_out_nodes);
  listing_has_nodes_ = nodes.has_value();
  if (nodes) take_nodes(std::move(*nodes));
  discover(foreign_jobs);
  listed_keys_.clear();
  for (const ListedJob& row : listing.jobs) listed_keys_.insert(row.key);

  for (auto& [id, tracked] : jobs_) {
    if (tracked.state() == Tracking::unsubmitted) explain_wait(tracked);
    const std::optional<LookStamp> look = listing.look_at(tracked.account());
    if (look && tracked.can_learn_from(look->poll)) review(tracked, std::move(copies[id]), *look);
  }
  for (const TrackedJob* element : arrays_.elements_to_release())
    adjustments_.add(element->account(), {Adjustment::release, element->local_id});
  arrays_.reopen();

  const SteadyTime now = parts_.clock.steady();
  std::erase_if(jobs_, [now](const auto& entry) {
    const TrackedJob& tracked = entry.second;
    return tracked.forgotten && now - tracked.in_state_since > late_copies_awaited_for;
  });
}

void BatchTracker::take_nodes(std::vector<ListedNode> nodes) {
  cluster_.update(std::move(nodes), activities_by_node_);
}

// The ids in these queues may soon belong to other jobs. The next listing asks again for what is still
// needed.
void BatchTracker::lose_contact() {
  cancels_.clear();
  adjustments_.clear();
  for (auto& [id, tracked] : jobs_) {
    if (tracked.state() == Tracking::unsubmitted) explain_wait(tracked);
  }
}

bool BatchTracker::is_copy(const ListedJob& row, const TrackedJob& tracked) const {
  if (row.tag != tracked.job->tag) return false;
  return row.id == tracked.local_id || parts_.dispatcher.belongs_to(row, tracked.account());
}

// For a row that has the id of the copy that we follow. The row shows no tag if the site submits a copy of
// our script, and only the array's tag if the element was submitted by version 1.1.
bool BatchTracker::is_followed_copy(const ListedJob& row, const TrackedJob& tracked) const {
  const Job& job = *tracked.job;
  if (!row.tag.empty()) return array_tag_in(row.tag) == array_tag_in(job.tag);
  if (!tracked.scheduler_key.empty()) return is_same_job(row, tracked);
  return row.name == name_for_scheduler(job.activity.name, job.activity) &&
         parts_.dispatcher.belongs_to(row, tracked.account());
}

void BatchTracker::correct_tags(std::vector<ListedJob>& rows) const {
  std::unordered_multimap<std::string_view, const TrackedJob*> by_id;
  for (const auto& [id, tracked] : jobs_) {
    if (tracked.job->ours()) by_id.emplace(tracked.local_id, &tracked);
  }
  std::unordered_map<std::string_view, const ListedJob*> parents;  // The scripts that have run, by tag.
  for (ListedJob& row : rows) {
    for (auto [entry, end] = by_id.equal_range(row.id); entry != end; ++entry) {
      const TrackedJob& tracked = *entry->second;
      if (!is_followed_copy(row, tracked)) continue;
      row.tag = tracked.job->tag;
      const bool has_run = row.event.started_at || row.restarts > 0;
      if (tracked.job->spec.is_script() && has_run && !row.script.empty()) parents[tracked.job->tag] = &row;
    }
  }
  // A script may submit itself again under the path that the scheduler shows. That is a job of its own.
  for (ListedJob& row : rows) {
    const auto found = parents.find(row.tag);
    if (found == parents.end() || found->second == &row || found->second->script != row.script) continue;
    // After a requeue, the scheduler no longer tells when the first run began.
    const ListedJob& parent = *found->second;
    if (parent.restarts > 0 || row.submitted >= parent.event.started_at) row.tag.clear();
  }
}

BatchTracker::CopiesByActivity BatchTracker::match(const std::vector<ListedJob>& rows,
                                                   Copies& foreign_jobs) const {
  std::unordered_map<std::string_view, const TrackedJob*> ours_by_tag;
  std::multimap<std::string_view, const TrackedJob*> others_by_id;
  for (const auto& [id, tracked] : jobs_) {
    if (tracked.job->ours()) {
      ours_by_tag[tracked.job->tag] = &tracked;
    } else if (tracked.state() != Tracking::ended) {
      others_by_id.emplace(tracked.local_id, &tracked);
    }
  }

  const auto activity_of = [&](const ListedJob& row) -> const TrackedJob* {
    const auto ours = ours_by_tag.find(row.tag);
    if (ours != ours_by_tag.end() && is_copy(row, *ours->second)) return ours->second;
    for (auto [other, end] = others_by_id.equal_range(row.id); other != end; ++other) {
      if (is_same_job(row, *other->second)) return other->second;
    }
    return nullptr;
  };

  CopiesByActivity copies;
  for (const ListedJob& row : rows) {
    if (const TrackedJob* tracked = activity_of(row)) {
      copies[tracked->id()].push_back(&row);
    } else if (!listed_keys_.contains(row.key)) {
      foreign_jobs.push_back(&row);
    }
  }
  return copies;
}

// A scheduler may have put the copy of a failed attempt back in its queue, where it could only wait in vain.
void BatchTracker::drop_earlier_attempts(CopiesByActivity& copies) {
  for (auto& [id, rows] : copies) {
    const TrackedJob& tracked = jobs_.at(id);
    std::erase_if(rows, [&](const ListedJob* row) {
      if (!is_of_earlier_attempt(*row, tracked)) return false;
      if (!row->has_ended() && row->restarts > 0) cancels_.add(tracked.account(), row->id);
      return true;
    });
  }
}

void BatchTracker::discover(const Copies& foreign_jobs) {
  for (const ListedJob* row : foreign_jobs) {
    // The row may be a late copy of a job of ours that has ended, which only the store can tell.
    events_.discover(outside_activity(*row), row->event, tag_of(*row), outside_array(*row));
  }
}

void BatchTracker::note_where_jobs_run(const CopiesByActivity& copies, bool nodes_are_listed) {
  activities_by_node_.clear();
  for (const auto& [id, rows] : copies) {
    for (const ListedJob* row : rows) {
      // From now on the scheduler's own count has the job.
      if (nodes_are_listed && row->event.kind != Event::waiting) cluster_.release(id);
      const std::string& nodes = row->event.kind == Event::started ? row->event.nodes : row->readied_nodes;
      if (nodes.empty()) continue;
      for (const auto& node : expand_hostlist(nodes)) activities_by_node_[node].push_back(id);
    }
  }
}

}  // namespace besd
