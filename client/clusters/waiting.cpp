// bes wait, for jobs at several clusters or jobs that may move.
#include "client/clusters/commands.h"
#include "client/clusters/questions.h"
#include "client/clusters/watching.h"
#include "client/output.h"
#include "common/failure.h"
#include "common/process.h"

namespace besd {

namespace {

// The clusters that do not answer are added to `silent`.
std::vector<ClusterJob> jobs_selected(const ClusterList& asked, const ActivitySelection& selection,
                                      ClusterList& silent) {
  const auto listings = ask_each<Listing>(asked, [&](const Cluster& /*cluster*/) {
    return [terms = activity_terms(selection)](RemoteService& service) { return find_all(service, terms); };
  });
  std::vector<Copy> found;
  std::set<std::string> copy_ids;
  for (size_t i = 0; i < asked.size(); ++i) {
    if (!listings[i]) silent.push_back(asked[i]);
    for (const Activity& job : listings[i].value_or(Listing()).activities) {
      const bool is_spare_copy = job.unconfirmed && (job.has_ended() || !job.moved_from.empty());
      if (is_spare_copy) continue;
      found.push_back({{asked[i], std::to_string(job.id)}, job});
      if (!job.copy_id.empty()) copy_ids.insert(job.copy_id);
    }
  }
  std::vector<ClusterJob> jobs;
  for (const Copy& copy : found) {
    if (!copy_ids.contains(copy.activity.successor)) jobs.push_back(copy.job);
  }
  if (jobs.empty() && silent.size() < asked.size()) say("no job matches");
  return jobs;
}

// Gives the code of the answer itself, whatever has become of the jobs.
int print_outcome(const Watch& watch, ClusterList silent, bool is_by_filter, bool json) {
  std::vector<ClusterJob> jobs;
  for (const auto& [job, activity] : watch.jobs()) jobs.push_back(job);
  ClusterList asked;
  std::map<const Cluster*, Strings> ids_at;
  for (auto& [cluster, ids] : by_cluster(jobs)) {
    asked.push_back(cluster);
    std::ranges::sort(ids, {}, [](const std::string& id) { return parse_number<ActivityId>(id); });
    ids_at[cluster] = ids;
  }
  const auto question_for = [&](const Cluster& cluster) {
    return [ids = ids_at.at(&cluster), sums_up = is_by_filter && !json, json](RemoteService& service) {
      return status_of(service, sums_up ? worth_a_row(service, ids) : ids, json);
    };
  };
  auto printouts = ask_each<Printout>(asked, question_for, {.for_first_answer = 5s});
  silent.insert(silent.end(), watch.left_out().begin(), watch.left_out().end());
  asked.insert(asked.end(), silent.begin(), silent.end());
  printouts.resize(asked.size());
  return print_joined(asked, printouts, {"activities"}, json);
}

}  // namespace

int wait_somewhere(const GlobalOptions& global, const WaitOptions& options) {
  if (!options.moves && !asks_several(global) && !names_a_cluster(options.ids))
    return wait_for_jobs(global, options);
  const SteadyTime deadline = steady_now() + options.timeout.value_or(std::chrono::years(100));
  Clusters clusters(global);
  const bool is_by_filter = options.ids.empty();
  if (is_by_filter && !asks_several(global) && !environment_value("BES_URL").empty() &&
      usual_profile(global).empty())
    fail("$BES_URL names no profile; for --move, choose the clusters with --profile");
  ClusterList asked;
  if (is_by_filter)
    asked = clusters.named(asks_several(global) || usual_profile(global).empty()
                               ? candidate_profiles(global)
                               : Strings{usual_profile(global)});
  ClusterList silent;
  const std::vector<ClusterJob> jobs = is_by_filter ? jobs_selected(asked, options.selection, silent)
                                                    : jobs_named(clusters, global, options.ids);

  std::optional<Mover> mover;
  // A single profile says where the jobs are, and not where they may go.
  if (options.moves)
    mover.emplace(clusters.named(asks_several(global) ? candidate_profiles(global) : profile_names(global)),
                  /*placer=*/nullptr, deadline);
  Watch watch(clusters, std::move(mover));
  watch.add(jobs);
  const auto is_over = [&] {
    return !watch.awaits_first_news() &&
           std::ranges::all_of(watch.jobs(), [](const auto& job) { return job.second.has_ended(); });
  };
  while (!is_over() && steady_now() < deadline) watch.step(deadline);

  if (jobs.empty() && silent.empty())
    return global.json ? Printout{.json = R"({"activities":[]})"}.print() : 0;
  const int code = print_outcome(watch, silent, is_by_filter, global.json);
  if (!is_over()) {
    say(fmt::format("stopped waiting after {}; the jobs go on",
                    human_duration(options.timeout.value_or(0s))));
    return timed_out;
  }
  // With no job to show, some cluster may still have answered that it has none.
  if (jobs.empty() && silent.size() < asked.size()) return partial_answer;
  if (code != 0) return code;
  return std::ranges::all_of(watch.jobs(),
                             [](const auto& job) { return job.second.state == State::finished; })
             ? 0
             : 1;
}

}  // namespace besd
