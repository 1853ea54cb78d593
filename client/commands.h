// These are the commands of bes. Each gives the exit code, or throws with the cause.
#pragma once

#include <functional>

#include "client/fetcher.h"
#include "client/listing.h"
#include "client/printout.h"
#include "client/requests.h"
#include "common/json.h"
#include "service/formats/jsdl/job_writing.h"
#include "service/model/activity/file_entries.h"

namespace besd {

struct SubmitOptions {
  JobOptions job;
  std::string document;            // JSDL. The options above are then changes to the document.
  bool is_document_final = false;  // The changes have been made, but for the data.
  bool mends = false;              // The job is a rerun of an array's failed elements.
  Strings kept_data;               // The names of the data that a rerun takes over from the first run.
  std::string standard_input;      // A file, or "-".
  Strings inputs;
  Strings data;
  Strings skipped;
  std::string table_file;
  Strings outputs;
  bool overwrites = false;
  bool wants_here = false;
  bool wants_new_folder = false;
  std::string key;
  bool print_jsdl = false;
  bool goes_anywhere = false;
  bool is_dry_run = false;
};

struct ListOptions {
  ActivitySelection selection;
  bool count = false;
  bool newest_first = false;
  std::string sort;
  bool folds_arrays = false;
  bool is_long = false;
  unsigned limit = 0;
  std::string after;
};

struct GetOptions {
  Strings arguments;
  ActivitySelection selection;
  Path folder = ".";
  bool with_inputs = false;
  bool overwrites = false;
};

struct WaitOptions {
  Strings ids;
  ActivitySelection selection;  // Used if there are no ids.
  std::optional<Duration> timeout;
  bool moves = false;
};

struct LogOptions {
  bool follow = false;
  std::optional<Count> tail;  // Lines.
};

struct NodeOptions {
  Strings hostlists;
  Strings traits;
  Strings partitions;
  std::string compact;  // Empty if not asked for.
  bool cpus = false;
  bool odd = false;
  std::string at;
  std::string history;
  std::string cluster_history;
};

struct ReportOptions {
  Strings by;
  std::string per;
  std::string since;
  std::string until;
  ActivitySelection selection;  // With no times of its own.
  bool csv = false;
  bool html = false;
  std::string html_file;  // If empty, the page goes to the standard output.
};

struct LoginOptions {
  std::string host;  // In the form that ssh takes.
  std::string remote_command = "bes";
  TokenRequest token;
};

// submitting.cpp
bool starts_as_script(std::string_view text);
// Takes the command's first word for a script or, if `may_be_jsdl` is set, for JSDL. True for JSDL.
bool take_job_file(SubmitOptions& options, bool may_be_jsdl);
// Reads the file of --each, if there is one.
void take_table(SubmitOptions& options);
int submit_job(const GlobalOptions& global, const SubmitOptions& options);
int run_job(const GlobalOptions& global, const SubmitOptions& options);
int rerun_job(const GlobalOptions& global, const std::string& named, bool only_failed, SubmitOptions options);

// following.cpp
// The code of timeout(1).
constexpr int timed_out = 124;
int wait_for_jobs(const GlobalOptions& global, const WaitOptions& options);
// Many elements of one array give way to that array.
Strings worth_a_row(RemoteService& service, const Strings& ids);
int show_logs(const GlobalOptions& global, const Strings& ids, const LogOptions& options);
// Waits for the job, cancels the job on Ctrl-C, and gives the ended activity.
Activity see_to_its_end(RemoteService& service, const std::string& id, bool copy_output);

// jobs.cpp
int list_jobs(const GlobalOptions& global, const ListOptions& options);

// activities.cpp
int show_status(const GlobalOptions& global, const Strings& ids, bool is_long);
Printout status_of(RemoteService& service, const Strings& ids, bool json, bool is_long = false);
// The statuses, and from besd all else that besd lists of each activity.
std::vector<Item<Activity>> with_summaries(RemoteService& service, const Strings& ids);
Strings ids_selected(RemoteService& service, const ActivitySelection& selection);
// For --json. If some id was refused, the output has the error too.
void print_answers(const Json& answers, bool all_given);
void cancel_one(RemoteService& service, const std::string& id);
int cancel_jobs(const GlobalOptions& global, const Strings& ids, const ActivitySelection& selection,
                bool dry_run);
int withdraw_jobs(const GlobalOptions& global, const Strings& named);
int hold_jobs(const GlobalOptions& global, Strings ids, const ActivitySelection& selection, bool held);
int update_jobs(const GlobalOptions& global, const Strings& named, const JobOptions& changes);
int show_documents(const GlobalOptions& global, const Strings& named);

// tokens.cpp
int show_identity(const GlobalOptions& global);
// With `with_settings`, prints as JSON all that another machine needs.
int create_token(const GlobalOptions& global, const TokenRequest& request, bool with_settings);
int list_tokens(const GlobalOptions& global);
int revoke_tokens(const GlobalOptions& global, const Strings& ids_or_names);
int list_sign_ins(const GlobalOptions& global);
int revoke_sign_ins(const GlobalOptions& global, const Strings& ids);
int print_page_link(const GlobalOptions& global);
// login.cpp
int log_in(const GlobalOptions& global, const LoginOptions& options);

// use.cpp
int show_usage(const GlobalOptions& global, Strings ids, const ActivitySelection& selection, bool xml);
// What bes run says last: the job's id, how the job ended, and its advice.
void say_how_it_went(RemoteService& service, const std::string& id, const Activity& ended);
// The largest waste first.
Printout wasting_jobs_of(RemoteService& service, const ListOptions& options, bool json);
// report.cpp
int show_report(const GlobalOptions& global, const ReportOptions& options);

// files.cpp
int get_files(const GlobalOptions& global, const GetOptions& options);
// The paths are where the user wants the files, and may be folders or patterns.
Fetched fetch_outputs(RemoteService& service, const std::string& id, const Strings& paths, bool overwrites);
// download.cpp. The local file stays until the whole new file has come, and stays untouched if the two are
// the same. False if they differ and `may_replace` is false. `contents` are given if they have been fetched
// already. The caller syncs the file's folder.
bool download_file(RemoteService& service, const std::string& id, const FileEntry& entry, const Path& file,
                   bool may_replace, const std::optional<std::string>& contents);
// What a download notes in a file's extended attribute, and what a file has there.
std::string source_name(const RemoteService& service, const std::string& id);
std::string source_of(const Path& file);

// removing.cpp
int remove_files(const GlobalOptions& global, Strings ids, ActivitySelection selection, bool dry_run);

// data.cpp
int list_data(const GlobalOptions& global);
int remove_data(const GlobalOptions& global, const Strings& ids_or_names);

// nodes.cpp
int list_nodes(const GlobalOptions& global, const NodeOptions& options);
int list_partitions(const GlobalOptions& global);
Table table_of_nodes(const std::vector<NodeView>& nodes);
std::string nodes_json(const FilterReply& reply);

// fit.cpp
int show_fit(const GlobalOptions& global, const JobOptions& job, const std::string& rank);
int explain_jobs(const GlobalOptions& global, const Strings& named);

// validate.cpp
int validate_files(const GlobalOptions& global, const Strings& files, bool strict);

// Tries again for a while if the service does not answer, as during a restart. The time allowed begins anew
// whenever `progress` has risen.
void with_retries(const std::function<void()>& call, const std::function<Count()>& progress = {});

}  // namespace besd
