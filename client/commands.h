// These are the commands of bes. Each gives the exit code, or throws with the cause.
#pragma once

#include <functional>

#include "client/remote_service.h"
#include "client/requests.h"

namespace besd {

struct SubmitOptions {
  JobOptions job;
  std::string file;
  std::string key;
  bool print_jsdl = false;
};

struct ListOptions {
  ActivitySelection selection;
  bool count = false;
  unsigned limit = 0;
  std::string after;
};

struct NodeOptions {
  Strings hostlists;
  Strings traits;
  Strings partitions;
  std::string compact;  // Empty if not asked for.
  bool cpus = false;
  bool odd = false;
};

// running.cpp
int submit_job(const GlobalOptions& global, const SubmitOptions& options);
int run_job(const GlobalOptions& global, const SubmitOptions& options);
int wait_for_jobs(const GlobalOptions& global, const Strings& ids);
int show_logs(const GlobalOptions& global, const Strings& ids, bool follow);

// activities.cpp
int list_jobs(const GlobalOptions& global, const ListOptions& options);
int show_status(const GlobalOptions& global, const Strings& ids);
int show_status(RemoteService& service, const Strings& ids, bool json);
// The statuses, and from besd all else that it lists of each activity.
std::vector<Item<Activity>> with_summaries(RemoteService& service, const Strings& ids);
int cancel_jobs(const GlobalOptions& global, Strings ids, ActivitySelection selection, bool dry_run);
int show_documents(const GlobalOptions& global, const Strings& ids);
int show_usage(const GlobalOptions& global, const Strings& ids, bool xml);
int show_identity(const GlobalOptions& global);

// files.cpp
int get_files(const GlobalOptions& global, const Strings& arguments, const Path& folder);
// Whatever the file held before stays until the whole new one has come.
void download_file(RemoteService& service, const std::string& id, const std::string& name, const Path& file);

// nodes.cpp
int list_nodes(const GlobalOptions& global, const NodeOptions& options);
int list_partitions(const GlobalOptions& global);
void print_nodes(const std::vector<NodeView>& nodes);
void print_nodes_json(const FilterReply& reply);

// fit.cpp
int show_fit(const GlobalOptions& global, const JobOptions& job, const std::string& rank);
int explain_jobs(const GlobalOptions& global, const Strings& ids);

// validate.cpp
int validate_files(const GlobalOptions& global, const Strings& files, bool strict);

// Tries again for a while if the service does not answer, as during a restart.
void with_retries(const std::function<void()>& call);

}  // namespace besd
