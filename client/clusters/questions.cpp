#include "client/clusters/questions.h"

#include <iostream>

#include "client/output.h"
#include "common/failure.h"
#include "common/json.h"

namespace besd {

namespace {

// A part's place, and a row's place in that part.
using RowPlaces = std::vector<std::pair<size_t, size_t>>;

struct AnsweredPart {
  std::string cluster;
  const Printout* printout = nullptr;
};

// Rows without a rank come last, in their own order.
RowPlaces in_order(const std::vector<AnsweredPart>& parts, const std::vector<size_t>& row_counts,
                   const Joining& joining) {
  RowPlaces rows;
  for (size_t part = 0; part < parts.size(); ++part) {
    for (size_t row = 0; row < row_counts[part]; ++row) rows.emplace_back(part, row);
  }
  std::ranges::stable_sort(rows, [&](const auto& one, const auto& other) {
    const auto& ranks = parts[one.first].printout->ranks;
    const auto& others = parts[other.first].printout->ranks;
    if (ranks.empty() || others.empty()) return !ranks.empty() && others.empty();
    return joining.is_highest_first ? ranks[one.second] > others[other.second]
                                    : ranks[one.second] < others[other.second];
  });
  if (joining.most_rows > 0 && rows.size() > joining.most_rows) rows.resize(joining.most_rows);
  return rows;
}

void print_for_people(std::vector<AnsweredPart> parts, const Joining& joining) {
  bool has_header = false;
  for (const AnsweredPart& part : parts) {
    const std::string& text = part.printout->text;
    const bool repeats_header = joining.has_one_header && std::exchange(has_header, true);
    std::cout << (repeats_header ? text.substr(text.find('\n') + 1) : text);
  }
  std::erase_if(parts, [](const AnsweredPart& part) { return !part.printout->table; });
  std::vector<std::pair<std::string, const Table*>> tables;
  std::vector<size_t> row_counts;
  for (const AnsweredPart& part : parts) {
    tables.emplace_back(part.cluster, &part.printout->table.value());
    row_counts.push_back(tables.back().second->row_count());
  }
  if (!tables.empty()) Table::of_several("CLUSTER", tables, in_order(parts, row_counts, joining)).print();
  for (const AnsweredPart& part : parts) {
    if (part.printout->print_charts) part.printout->print_charts();
  }
}

// All of an answer but its list goes into "clusters".
Json joined_json(const std::vector<AnsweredPart>& parts, const Joining& joining) {
  Json out{{joining.list, Json::array()}, {"clusters", Json::array()}};
  std::vector<Json> lists;
  std::vector<size_t> row_counts;
  for (const auto& [cluster, printout] : parts) {
    Json rest =
        printout->json.empty() ? Json{{"error", join(printout->notes, "; ")}} : parse_json(printout->json);
    lists.push_back(rest.contains(joining.list) ? std::move(rest[joining.list]) : Json::array());
    row_counts.push_back(lists.back().size());
    rest.erase(joining.list);
    if (rest.contains("cluster")) rest["allNodes"] = std::move(rest["cluster"]);
    rest["cluster"] = cluster;
    out["clusters"].push_back(std::move(rest));
  }
  for (const auto& [part, row] : in_order(parts, row_counts, joining)) {
    Json& item = out[joining.list].emplace_back(std::move(lists[part][row]));
    item["cluster"] = parts[part].cluster;
  }
  return out;
}

int joined_code(const std::vector<AnsweredPart>& parts, bool is_partial, const Joining& joining) {
  if (parts.empty()) return 1;
  if (is_partial) return partial_answer;
  const auto has_succeeded = [](const AnsweredPart& part) { return part.printout->code == 0; };
  return (joining.needs_one_success ? std::ranges::any_of(parts, has_succeeded)
                                    : std::ranges::all_of(parts, has_succeeded))
             ? 0
             : 1;
}

}  // namespace

int print_joined(const ClusterList& clusters, const std::vector<std::optional<Printout>>& printouts,
                 const Joining& joining, bool json) {
  std::vector<AnsweredPart> parts;
  Strings problems;
  Json missing = Json::array();
  for (size_t i = 0; i < clusters.size(); ++i) {
    const Cluster& cluster = *clusters[i];
    if (printouts[i]) {
      parts.push_back({cluster.name(), &*printouts[i]});
      continue;
    }
    problems.push_back(cluster.name() + ": " + cluster.problem);
    missing.push_back({{"cluster", cluster.name()}, {"error", cluster.problem}});
  }
  if (!json) print_for_people(parts, joining);
  if (json) {
    Json out = joined_json(parts, joining);
    out["clusters"].insert(out["clusters"].end(), missing.begin(), missing.end());
    if (!problems.empty()) out["partial"] = true;
    Strings errors = problems;
    for (const Json& part : out["clusters"]) {
      const std::string error = part.value("cluster", "") + ": " + part.value("error", "");
      if (part.contains("error") && !contains(errors, error)) errors.push_back(error);
    }
    if (!errors.empty()) out["error"] = join(errors, "; ");
    // An outage is never an empty list.
    if (parts.empty()) out.erase(joining.list);
    std::cout << json_text(out) << '\n';
  }
  std::cout.flush();
  for (const auto& [cluster, printout] : parts) {
    for (const auto& note : printout->notes) say(cluster + ": " + note);
  }
  std::ranges::for_each(problems, say);
  if (!problems.empty() && !parts.empty())
    say(fmt::format("this answer is partial: it has {} of {} clusters", parts.size(), clusters.size()));
  return joined_code(parts, !problems.empty(), joining);
}

int ask_services(const GlobalOptions& global, const Joining& joining,
                 const std::function<Printout(RemoteService&)>& question) {
  if (!asks_several(global)) {
    RemoteService service(global);
    return question(service).print();
  }
  Clusters clusters(global);
  const ClusterList asked = clusters.named(candidate_profiles(global));
  const auto printouts = ask_each<Printout>(asked, [&](const Cluster& /*cluster*/) { return question; });
  return print_joined(asked, printouts, joining, global.json);
}

int ask_about_jobs(const GlobalOptions& global, const Strings& ids,
                   const std::function<Printout(RemoteService&, const Strings&)>& question) {
  const Joining joining{"activities"};
  const bool is_by_id_at_several = names_a_cluster(ids) || (!ids.empty() && asks_several(global));
  if (!is_by_id_at_several)
    return ask_services(global, joining,
                        [ids, question](RemoteService& service) { return question(service, ids); });

  Clusters clusters(global);
  std::vector<ClusterJob> jobs = jobs_named(clusters, global, ids);
  follow_moves(clusters, jobs);
  ClusterList asked;
  std::map<const Cluster*, Strings> ids_at;
  for (const auto& [cluster, own] : by_cluster(jobs)) {
    asked.push_back(cluster);
    ids_at[cluster] = own;
  }
  const auto printouts = ask_each<Printout>(asked, [&](const Cluster& cluster) {
    return [own = ids_at.at(&cluster), problem = cluster.problem, question](RemoteService& service) {
      // The cluster has had its time already.
      if (!problem.empty()) fail("{}", problem);
      return question(service, own);
    };
  });
  return print_joined(asked, printouts, joining, global.json);
}

int for_each_cluster(const GlobalOptions& global, const Strings& ids,
                     const std::function<int(const GlobalOptions&, const Strings&)>& command) {
  if (!names_a_cluster(ids)) return command(global, ids);
  Clusters clusters(global);
  std::vector<ClusterJob> jobs = jobs_named(clusters, global, ids);
  follow_moves(clusters, jobs);
  const auto groups = by_cluster(jobs);
  if (global.json && groups.size() > 1)
    fail(
        "with --json, this command takes the jobs of one cluster at a time; give the command once for each "
        "cluster");
  int code = 0;
  for (const auto& [cluster, own] : groups) {
    const GlobalOptions at_cluster{
        .config = global.config, .profile = cluster->name(), .json = global.json, .names_cluster = true};
    try {
      if (groups.size() > 1 && !cluster->problem.empty()) fail("{}", cluster->problem);
      if (groups.size() > 1) say("at " + cluster->name() + ":");
      code = std::max(code, command(at_cluster, own));
    } catch (const std::runtime_error& error) {
      if (groups.size() == 1) throw;
      say(cluster->name() + ": " + error.what());
      code = partial_answer;
    }
  }
  return code;
}

}  // namespace besd
