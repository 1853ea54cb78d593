#include "client/clusters/locating.h"

#include "client/commands.h"
#include "client/output.h"
#include "common/failure.h"

namespace besd {

namespace {

bool has_number(const std::string& name, ActivityId id) { return name.starts_with(fmt::format("{}@", id)); }

using Summaries = std::map<ActivityId, Activity>;

// A read-only login cannot, and the job then shows that it waits to be confirmed.
void complete_move(RemoteService& service, const std::string& id) {
  try {
    service.confirm({id});
  } catch (const Unreachable&) {
    throw;
  } catch (const std::runtime_error&) {
    return;
  }
}

// With `left`, the jobs are successors of those, and any that still waits to be confirmed is confirmed.
Summaries summaries_at(RemoteService& service, const Strings& ids, const std::vector<Activity>& left) {
  Strings numbers;
  std::ranges::copy_if(ids, std::back_inserter(numbers),
                       [](const std::string& id) { return parse_number<ActivityId>(id) > 0; });
  Summaries found;
  if (numbers.empty()) return found;
  for (const Activity& job : find_all(service, id_terms(numbers)).activities) {
    found[job.id] = job;
    const bool is_due =
        std::ranges::any_of(left, [&](const Activity& one) { return is_successor(one, job); });
    if (is_due && job.unconfirmed && !job.has_ended()) complete_move(service, std::to_string(job.id));
  }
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
  return has_number(left.moved_to, copy.id) && has_number(copy.moved_from, left.id);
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

void follow_moves(Clusters& clusters, std::vector<ClusterJob>& jobs, bool says_so) {
  constexpr int most_moves = 100;
  // By their places in `jobs`, those that have yet to be looked at, each with what it left behind.
  std::map<size_t, std::optional<Activity>> open;
  for (size_t place = 0; place < jobs.size(); ++place) open[place];
  for (int moves = 0; !open.empty() && moves < most_moves; ++moves) {
    ClusterList asked;
    std::map<const Cluster*, std::pair<Strings, std::vector<Activity>>> wanted;
    for (const auto& [place, left] : open) {
      if (!wanted.contains(jobs[place].cluster)) asked.push_back(jobs[place].cluster);
      auto& [ids, all_left] = wanted[jobs[place].cluster];
      ids.push_back(jobs[place].id);
      if (left) all_left.push_back(*left);
    }
    const auto answers = ask_each<Summaries>(asked, [&](const Cluster& cluster) {
      return [own = wanted.at(&cluster)](RemoteService& service) {
        return summaries_at(service, own.first, own.second);
      };
    });
    for (const auto& [place, left] : std::exchange(open, {})) {
      ClusterJob& job = jobs[place];
      const auto& summaries = answers.at(std::ranges::find(asked, job.cluster) - asked.begin());
      const ActivityId id = parse_number<ActivityId>(job.id).value_or(0);
      if (!summaries || !summaries->contains(id)) continue;
      const Activity& found = summaries->at(id);
      if (left && !is_successor(*left, found))
        fail(
            "a job has moved to {}, but your profile of that name has another job with that id; use the "
            "settings that moved it",
            printable(job.name()));
      const auto next = split_cluster_id(found.moved_to);
      if (!next) continue;
      if (says_so) say(fmt::format("{} has moved to {}", job.name(), found.moved_to));
      job = {&clusters.named(next->second), next->first};
      open[place] = found;
    }
  }
}

}  // namespace besd
