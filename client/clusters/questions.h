// Commands that ask one service, or several at once. The answers of several are joined into one table with
// a column CLUSTER, or one JSON list whose items have a "cluster".
#pragma once

#include "client/clusters/locating.h"
#include "client/printout.h"

namespace besd {

struct Joining {
  const char* list = "";  // The JSON's field.
  bool is_highest_first = false;
  size_t most_rows = 0;            // 0 is any number.
  bool has_one_header = false;     // Each text starts with the same line.
  bool needs_one_success = false;  // And not that of all.
};

// The next three functions give the exit code. A question must own all that it uses; see Round.
int ask_services(const GlobalOptions& global, const Joining& joining,
                 const std::function<Printout(RemoteService&)>& question);
// Each service is asked about its own ids. If there are no ids, each of the chosen services is asked.
int ask_about_jobs(const GlobalOptions& global, const Strings& ids,
                   const std::function<Printout(RemoteService&, const Strings&)>& question);
// Names the clusters that have no printout.
int print_joined(const ClusterList& clusters, const std::vector<std::optional<Printout>>& printouts,
                 const Joining& joining, bool json);

// Runs a command that knows only one service, once for each cluster that the ids name.
int for_each_cluster(const GlobalOptions& global, const Strings& ids,
                     const std::function<int(const GlobalOptions&, const Strings&)>& command);

}  // namespace besd
