#include "client/clusters/locating.h"

#include "client/commands.h"
#include "client/output.h"
#include "common/failure.h"

namespace besd {

namespace {

using Summaries = std::map<ActivityId, Activity>;

Summaries summaries_at(RemoteService& service, const Strings& ids) {
  Strings numbers;
  std::ranges::copy_if(ids, std::back_inserter(numbers),
                       [](const std::string& id) { return parse_number<ActivityId>(id) > 0; });
  Summaries found;
  if (numbers.empty()) return found;
  for (const Activity& job : find_all(service, id_terms(numbers)).activities) found[job.id] = job;
  return found;
}

}  // namespace

std::optional<std::pair<std::string, std::string>> split_cluster_id(const std::string& text) {
  const size_t at = text.find('@');
  if (at == std::string::npos) return std::nullopt;
  std::string id = text.substr(0, at);
  if (!parse_number<ActivityId>(id) && !id.starts_with(local_id_prefix) && !id.starts_with("ref:"))
    return std::nullopt;
  return std::pair(std::move(id), text.substr(at + 1));
}

bool names_a_cluster(const Strings& ids) {
  return std::ranges::any_of(ids, [](const std::string& id) { return split_cluster_id(id).has_value(); });
}

std::vector<ClusterJob> jobs_named(Clusters& clusters, const GlobalOptions& global, const Strings& ids) {
  std::vector<ClusterJob> jobs;
  for (const auto& text : ids) {
    if (const auto parts = split_cluster_id(text)) {
      jobs.push_back({&clusters.named(parts->second), parts->first});
      continue;
    }
    const std::string usual = asks_several(global) ? "" : usual_profile(global);
    if (usual.empty())
      fail("each cluster counts its own jobs, so say whose {0} is, as in {0}@{1}", printable(text),
           candidate_profiles(global).front());
    jobs.push_back({&clusters.named(usual), text});
  }
  return jobs;
}

bool is_successor(const Activity& left, const Activity& copy) {
  return !copy.copy_id.empty() && left.successor == copy.copy_id &&
         copy.moved_from.starts_with(fmt::format("{}@", left.id));
}

void refuse_successor(const std::string& job) {
  fail(
      "a job has moved to {}, but your profile of that name does not have it; it has expired, or was moved "
      "with other settings",
      job);
}

std::optional<ClusterJob> next_place(Clusters& clusters, const Activity& left) {
  const auto parts = split_cluster_id(left.moved_to);
  if (!parts || parse_number<ActivityId>(parts->first) <= 0 || !clusters.has(parts->second))
    return std::nullopt;
  return ClusterJob{&clusters.named(parts->second), parts->first};
}

std::vector<std::pair<Cluster*, Strings>> by_cluster(const std::vector<ClusterJob>& jobs) {
  std::vector<std::pair<Cluster*, Strings>> groups;
  for (const ClusterJob& job : jobs) {
    auto group = std::ranges::find(groups, job.cluster, &std::pair<Cluster*, Strings>::first);
    if (group == groups.end()) group = groups.insert(group, {job.cluster, {}});
    group->second.push_back(job.id);
  }
  return groups;
}

void follow_moves(Clusters& clusters, std::vector<ClusterJob>& jobs) {
  constexpr int most_moves = 100;
  // By their places in `jobs`, those that have yet to be looked at, each with what it left behind.
  std::map<size_t, std::optional<Activity>> open;
  for (size_t place = 0; place < jobs.size(); ++place) open[place];
  for (int moves = 0; !open.empty() && moves < most_moves; ++moves) {
    ClusterList asked;
    std::map<const Cluster*, Strings> wanted;
    for (const auto& [place, left] : open) {
      if (!wanted.contains(jobs[place].cluster)) asked.push_back(jobs[place].cluster);
      wanted[jobs[place].cluster].push_back(jobs[place].id);
    }
    const auto answers = ask_each<Summaries>(asked, [&](const Cluster& cluster) {
      return [ids = wanted.at(&cluster)](RemoteService& service) { return summaries_at(service, ids); };
    });
    for (const auto& [place, left] : std::exchange(open, {})) {
      ClusterJob& job = jobs[place];
      const auto& summaries = answers.at(std::ranges::find(asked, job.cluster) - asked.begin());
      // Nothing may be done to a job that is not known to be the successor.
      if (!summaries && left) fail("{}: {}", job.cluster->name(), job.cluster->problem);
      const ActivityId id = parse_number<ActivityId>(job.id).value_or(0);
      const Activity found = summaries && summaries->contains(id) ? summaries->at(id) : Activity();
      if (left && !is_successor(*left, found)) refuse_successor(job.name());
      const auto next = next_place(clusters, found);
      if (!next) continue;
      say(fmt::format("{} has moved to {}", job.name(), next->name()));
      job = *next;
      open[place] = found;
    }
  }
}

}  // namespace besd
