// bes submit, run and rerun, where the job's cluster has yet to be chosen.
#include "client/clusters/commands.h"
#include "client/clusters/placing.h"
#include "client/clusters/questions.h"
#include "client/clusters/watching.h"
#include "client/interrupt.h"
#include "client/last_words.h"
#include "client/output.h"
#include "client/site_names.h"
#include "client/submitting.h"
#include "common/failure.h"

namespace besd {

namespace {

Strings ids_depended_on(JobOptions job) {
  Strings ids;
  replace_ids(job, [&](const std::string& id) { return ids.emplace_back(id); });
  return ids;
}

// Gives the job the plain ids of the jobs that it depends on, and gives their cluster.
Cluster& cluster_of_dependencies(Clusters& clusters, const GlobalOptions& global, JobOptions& job) {
  std::vector<ClusterJob> earlier = jobs_named(clusters, global, ids_depended_on(job));
  follow_moves(clusters, earlier);
  for (const ClusterJob& other : earlier) {
    if (other.cluster != earlier.front().cluster)
      fail(
          "a job can wait only for jobs of its own cluster, but {} and {} are apart; wait for one with bes "
          "wait first",
          earlier.front().name(), other.name());
  }
  replace_ids(job, [next = earlier.begin()](const std::string& /*id*/) mutable { return (next++)->id; });
  return *earlier.front().cluster;
}

// For a job without --anywhere.
GlobalOptions with_cluster_of_dependencies(GlobalOptions global, JobOptions& job) {
  if (!names_a_cluster(ids_depended_on(job))) return global;
  Clusters clusters(global);
  const std::string name = cluster_of_dependencies(clusters, global, job).name();
  if (!global.profile.empty() && !contains(candidate_profiles(global), name))
    fail("the job depends on a job at {}, so it must go there, and not to {}", name, global.profile);
  global.profile = name;
  global.names_cluster = true;
  return global;
}

ClusterList clusters_for(Clusters& clusters, const GlobalOptions& global, JobOptions& job) {
  const bool has_slurms_dependency = !job.dependency.empty() ||
                                     last_value(sbatch_options_of(job), "dependency") ||
                                     last_value(directives_in(job.script).options, "dependency");
  ClusterList candidates = clusters.named(candidate_profiles(global));
  if (has_slurms_dependency && candidates.size() > 1)
    fail("--dependency names Slurm's jobs, and not their cluster; with --anywhere, use --after 17@{}",
         candidates.front()->name());
  if (ids_depended_on(job).empty()) return candidates;
  // An id without its cluster could be any cluster's.
  GlobalOptions among = global;
  among.profile = candidates.size() == 1 ? candidates.front()->name() : "all";
  Cluster& cluster = cluster_of_dependencies(clusters, among, job);
  if (std::ranges::count(candidates, &cluster) == 0)
    fail("the job depends on a job at {}, so it must go there; add that to --profile", cluster.name());
  use_own_ids(cluster.service(), job);
  say(fmt::format("only {} can take the job, since it depends on a job there", cluster.name()));
  return {&cluster};
}

int show_comparison(const Placer& placer, bool json) {
  const std::vector<Offer> offers = placer.compare();
  print_comparison(offers, json);
  if (!offers.front().refusal.empty()) return 1;
  const bool is_partial =
      std::ranges::any_of(offers, [](const Offer& offer) { return !offer.cluster->problem.empty(); });
  return is_partial ? partial_answer : 0;
}

void note_place(const ClusterJob& job) {
  set_last_words(fmt::format("leaving job {0} as it is; see bes status {0}, or stop it with bes cancel {0}",
                             job.name()));
}

// Gives the place where the job has begun or ended. Ctrl-C cancels the job.
ClusterJob await_start(Clusters& clusters, const Mover& mover, ClusterJob job) {
  Watch watch(clusters, mover);
  try {
    watch.add({job});
    while (true) {
      throw_if_interrupted();
      if (!watch.left_out().empty())
        fail("{}: {}", watch.left_out().front()->name(), watch.left_out().front()->problem);
      if (!watch.awaits_first_news()) {
        const auto [place, activity] = watch.jobs().at(0);
        job = place;
        note_place(job);
        if (activity.state != State::pending) return job;
      }
      watch.step();
    }
  } catch (const Interrupted&) {
    std::vector<ClusterJob> now{job};
    follow_moves(clusters, now);
    cancel_one(now.front().cluster->service(), now.front().id);
    watch.discard_copies_of(job);
    return now.front();
  }
}

Placed place_with_interrupts(Placer& placer, const SubmitOptions& options) {
  note_likely_slips(options);
  if (!options.inputs.empty() || !options.data.empty()) catch_next_interrupt();
  return placer.place();
}

}  // namespace

int submit_somewhere(const GlobalOptions& global, SubmitOptions options) {
  if (!options.goes_anywhere) {
    const GlobalOptions chosen = with_cluster_of_dependencies(global, options.job);
    return submit_job(chosen, options);
  }
  Clusters clusters(global);
  const ClusterList candidates = clusters_for(clusters, global, options.job);
  Placer placer(clusters, candidates, options);
  if (options.is_dry_run) return show_comparison(placer, global.json);
  const Placed placed = place_with_interrupts(placer, options);
  return print_id(placed.job.cluster->service(), placed.job.id, placed.is_repeat, global.json);
}

int run_somewhere(const GlobalOptions& global, SubmitOptions options) {
  if (!options.goes_anywhere) {
    const GlobalOptions chosen = with_cluster_of_dependencies(global, options.job);
    return run_job(chosen, options);
  }
  Clusters clusters(global);
  const ClusterList candidates = clusters_for(clusters, global, options.job);
  Placer placer(clusters, candidates, options);
  if (options.is_dry_run) return show_comparison(placer, global.json);
  ClusterJob job = place_with_interrupts(placer, options).job;
  say("the job is " + job.name());
  while (true) {
    catch_next_interrupt();
    const ClusterJob begun = await_start(clusters, Mover(candidates, &placer), job);
    const bool is_besd = begun.cluster->service().is_besd();
    if (!is_besd) say("this service cannot send a job's output back");
    const Activity ended =
        see_to_its_end(begun.cluster->service(), begun.id, /*copy_output=*/is_besd && !global.json);
    // Another command may have withdrawn the job just as the scheduler started it.
    const bool has_moved =
        is_besd && ended.state == State::cancelled && next_place(clusters, summary_of(begun));
    if (!has_moved) return finish_run(begun.cluster->service(), begun.id, ended, options, global.json);
    job = begun;
  }
}

int rerun_somewhere(const GlobalOptions& global, const std::string& named, bool only_failed,
                    SubmitOptions options) {
  return for_each_cluster(global, {named}, [&](const GlobalOptions& at_cluster, const Strings& ids) {
    GlobalOptions own = at_cluster;
    if (names_a_cluster(ids_depended_on(options.job))) own.profile = usual_profile(at_cluster);
    own = with_cluster_of_dependencies(own, options.job);
    return rerun_job(own, ids.front(), only_failed, options);
  });
}

}  // namespace besd
