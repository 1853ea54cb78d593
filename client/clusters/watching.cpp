#include "client/clusters/watching.h"

#include "client/interrupt.h"
#include "client/output.h"
#include "client/output_copier.h"
#include "client/slurm_ids.h"
#include "common/failure.h"

namespace besd {

namespace {

// As long as a single service is tried again.
constexpr Duration outage_borne_for = 2min;
// A scheduler takes a moment to start even a job that fits.
constexpr Duration first_move_after = 3s;
constexpr Duration longest_between_moves = 15s;
constexpr size_t most_tries_in_a_step = 8;

// A status does not say where a job has moved, and a summary does.
void add_with_summaries(Follower& follower, RemoteService& service, const Strings& named) {
  const Strings ids = own_ids(service, named);
  follower.add(service, ids);
  for (const Item<Activity>& summary : with_summaries(service, ids)) {
    if (summary && summary->id > 0) follower.latest[std::to_string(summary->id)] = *summary;
  }
}

}  // namespace

Watch::Watched& Watch::watched_at(Cluster* cluster) {
  const auto found = std::ranges::find(watched_, cluster, &Watched::cluster);
  return found != watched_.end() ? *found : watched_.emplace_back(Watched{cluster});
}

void Watch::add(const std::vector<ClusterJob>& jobs) {
  for (const ClusterJob& job : jobs) watched_at(job.cluster).to_add.push_back(job.id);
  take_news(0, /*is_patient=*/watched_.size() == 1);
  follow_moved_jobs();
}

std::vector<std::pair<ClusterJob, Activity>> Watch::jobs() const {
  std::vector<std::pair<ClusterJob, Activity>> all;
  for (const Watched& watched : watched_) {
    for (const auto& [id, activity] : watched.follower.latest)
      all.emplace_back(ClusterJob{watched.cluster, id}, activity);
  }
  return all;
}

bool Watch::awaits_first_news() const {
  return std::ranges::any_of(watched_, [](const Watched& watched) { return !watched.to_add.empty(); });
}

void Watch::note_failure(Watched& watched, bool is_patient) {
  const Cluster& cluster = *watched.cluster;
  const bool is_new = !watched.failing_since;
  if (is_new) watched.failing_since = steady_now();
  if (!is_patient || !cluster.is_unreachable || steady_now() - *watched.failing_since > outage_borne_for) {
    left_out_.push_back(watched.cluster);
  } else if (is_new) {
    say(fmt::format("{}: {}; trying again", cluster.name(), cluster.problem));
  }
}

void Watch::take_news(Count seconds, bool is_patient) {
  // A long poll would keep us from the jobs that have yet to be added.
  const bool is_in_trouble =
      std::ranges::any_of(watched_, [](const Watched& one) { return one.failing_since.has_value(); });
  if (is_in_trouble || awaits_first_news()) seconds = std::min<Count>(seconds, 1);
  ClusterList asked;
  for (const Watched& watched : watched_) {
    if (!watched.to_add.empty() || !watched.follower.unfinished().empty()) asked.push_back(watched.cluster);
  }
  const auto question_for = [&](Cluster& cluster) {
    const Watched& watched = watched_at(&cluster);
    return [before = watched.follower, to_add = watched.to_add, seconds](RemoteService& service) {
      Follower follower = before;
      if (!to_add.empty()) add_with_summaries(follower, service, to_add);
      if (to_add.empty()) follower.wait_for_news(service, seconds);
      return follower;
    };
  };
  auto answers = ask_each<Follower>(asked, question_for,
                                    {.for_first_answer = 5s, .for_long_poll = from_seconds(seconds)});
  for (size_t i = 0; i < asked.size(); ++i) {
    Watched& watched = watched_at(asked[i]);
    if (answers[i]) {
      watched = {asked[i], std::move(*answers[i])};
    } else {
      note_failure(watched, is_patient);
    }
  }
  std::erase_if(watched_,
                [&](const Watched& watched) { return std::ranges::count(left_out_, watched.cluster) > 0; });
  if (is_in_trouble) std::this_thread::sleep_for(500ms);
}

void Watch::replace(const ClusterJob& job, const ClusterJob& successor) {
  watched_at(job.cluster).follower.latest.erase(job.id);
  watched_at(successor.cluster).to_add.push_back(successor.id);
}

void Watch::follow_moved_jobs() {
  for (const auto& [job, activity] : jobs()) {
    if (activity.moved_to.empty()) continue;
    std::vector<ClusterJob> now{job};
    // Only the new cluster's answer completes a move, so an outage there is waited out.
    bool is_first_try = true;
    with_retries([&] {
      now = {job};
      follow_moves(clusters_, now, /*says_so=*/std::exchange(is_first_try, false));
      const Cluster& last = *now.front().cluster;
      if (!last.problem.empty()) throw Unreachable(last.name() + ": " + last.problem);
    });
    if (now.front() != job) replace(job, now.front());
  }
}

void Watch::move_waiting_jobs() {
  std::vector<ClusterJob> waiting;
  for (const auto& [job, activity] : jobs()) {
    const bool has_had_its_moment = current_time() - activity.submitted > first_move_after ||
                                    steady_now() - began_ > longest_between_moves;
    if (mover_.value().may_move(job, activity) && has_had_its_moment && job.cluster->problem.empty())
      waiting.push_back(job);
  }
  bool has_moved = false;
  for (size_t tries = 0; tries < std::min(most_tries_in_a_step, waiting.size()); ++tries) {
    const ClusterJob& job = waiting[move_turn_++ % waiting.size()];
    const auto successor = mover_.value().try_to_move(job);
    if (successor) replace(job, *successor);
    if (successor) has_moved = true;
  }
  const auto pause = std::clamp<Duration>(std::chrono::ceil<Duration>((steady_now() - began_) / 20), 1s,
                                          longest_between_moves);
  next_move_ = steady_now() + (has_moved ? 0s : pause);
}

void Watch::step(Duration longest) {
  if (mover_ && steady_now() >= next_move_) move_waiting_jobs();
  const auto may_move = [&](const auto& job) { return mover_->may_move(job.first, job.second); };
  if (mover_ && std::ranges::any_of(jobs(), may_move))
    longest = std::min(longest, std::chrono::ceil<Duration>(next_move_ - steady_now()));
  take_news(std::clamp<std::int64_t>(std::chrono::ceil<std::chrono::seconds>(longest).count(), 1,
                                     long_poll_seconds),
            /*is_patient=*/true);
  follow_moved_jobs();
}

}  // namespace besd
