#include "client/clusters/watching.h"

#include "client/interrupt.h"
#include "client/last_words.h"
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

// A status does not say where a job has moved, and a summary does. A move ends here, with the confirmation.
void add_jobs(Follower& follower, RemoteService& service,
              const std::map<std::string, std::optional<Activity>>& jobs) {
  Strings ids;
  for (const auto& [id, left] : jobs) ids.push_back(own_id(service, id));
  follower.add(service, ids);
  const std::vector<Item<Activity>> summaries = with_summaries(service, ids);
  auto summary = summaries.begin();
  for (const auto& [id, left] : jobs) {
    const Activity job = (summary++)->value_or(Activity());
    if (left && !is_successor(*left, job)) refuse_successor(service.shown_id(id));
    if (left && job.unconfirmed && !job.has_ended()) service.confirm({id});
    if (job.id > 0) follower.latest[std::to_string(job.id)] = job;
  }
}

}  // namespace

Watch::Watched& Watch::watched_at(Cluster* cluster) {
  const auto found = std::ranges::find(watched_, cluster, &Watched::cluster);
  return found != watched_.end() ? *found : watched_.emplace_back(Watched{cluster});
}

void Watch::add(const std::vector<ClusterJob>& jobs) {
  for (const ClusterJob& job : jobs) watched_at(job.cluster).to_add[job.id];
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
      if (!to_add.empty()) add_jobs(follower, service, to_add);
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

void Watch::replace(const ClusterJob& job, const Activity& left, const ClusterJob& successor) {
  watched_at(job.cluster).follower.latest.erase(job.id);
  watched_at(successor.cluster).to_add[successor.id] = left;
}

void Watch::follow_moved_jobs() {
  for (const auto& [job, activity] : jobs()) {
    if (mover_ && activity.state != State::pending && !activity.withdrawn) mover_->discard_copies_of(job);
    const auto successor = next_place(clusters_, activity);
    if (!successor) continue;
    say(fmt::format("{} has moved to {}", job.name(), successor->name()));
    replace(job, activity, *successor);
  }
}

void Watch::move_waiting_jobs(SteadyTime deadline) {
  std::vector<ClusterJob> waiting;
  for (const auto& [job, activity] : jobs()) {
    const bool has_had_its_moment = current_time() - activity.submitted > first_move_after ||
                                    steady_now() - began_ > longest_between_moves;
    if (mover_.value().may_move(job, activity) && has_had_its_moment && job.cluster->problem.empty())
      waiting.push_back(job);
  }
  const auto pause = std::clamp<Duration>(std::chrono::ceil<Duration>((steady_now() - began_) / 20), 1s,
                                          longest_between_moves);
  for (size_t tries = 0; tries < std::min(most_tries_in_a_step, waiting.size()) && steady_now() < deadline;
       ++tries) {
    const ClusterJob& job = waiting[move_turn_++ % waiting.size()];
    const auto successor = mover_.value().try_to_move(job);
    if (!successor) continue;
    const Activity left{.id = parse_number<ActivityId>(job.id).value_or(0),
                        .successor = successor->activity.copy_id};
    replace(job, left, successor->job);
    has_move_to_complete_ = true;
    return;
  }
  next_move_ = steady_now() + pause;
}

void Watch::step(SteadyTime deadline) {
  if (mover_ && steady_now() >= next_move_ && !has_move_to_complete_) move_waiting_jobs(deadline);
  const auto may_move = [&](const auto& job) { return mover_->may_move(job.first, job.second); };
  const SteadyTime until =
      mover_ && std::ranges::any_of(jobs(), may_move) ? std::min(deadline, next_move_) : deadline;
  const auto seconds =
      std::chrono::ceil<std::chrono::seconds>(std::min(until, steady_now() + 1h) - steady_now());
  take_news(has_move_to_complete_ ? 0 : std::clamp<std::int64_t>(seconds.count(), 1, long_poll_seconds),
            /*is_patient=*/true);
  if (has_move_to_complete_ && !awaits_first_news() && left_out_.empty()) clear_last_words();
  if (!awaits_first_news()) has_move_to_complete_ = false;
  follow_moved_jobs();
}

}  // namespace besd
