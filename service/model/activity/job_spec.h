// A job as plain data: what is left of a request once a protocol has read the request.
#pragma once

#include <map>

#include "dynattrs/model/node.h"
#include "service/model/activity/process_limits.h"

namespace besd {

// JSDL's range: a value is acceptable if any interval holds the value. Bounds are inclusive.
struct Range {
  std::vector<std::pair<double, double>> intervals;
  bool accepts(double value) const;
};

// What a job needs of the nodes.
struct Requirements {
  MaybeCount processors;  // In all. One if nothing is said.
  MaybeCount processors_per_node;
  MaybeCount nodes;
  Count processors_per_task = 1;
  MaybeCount memory_per_node;
  MaybeCount memory;  // In all.
  MaybeCount virtual_memory_per_node;
  MaybeCount virtual_memory;
  std::optional<Range> processor_hz;
  std::optional<Range> network_bits_per_second;
  bool exclusive = false;
  Strings hosts;  // Any of them. Lower case and sorted.
  std::string os;
  std::string os_version;
  std::string architecture;
  std::string partition;  // Several names are joined by commas, and any of them will do.
  Strings traits;
  std::vector<Resource> resources;  // On each node. An empty model is any model.

  Strings partitions() const;
  Count memory_on_one_node() const { return std::max(memory_per_node.value_or(0), memory.value_or(0)); }
  Count total_processors() const {
    return processors.value_or(nodes.value_or(1) * processors_per_node.value_or(1));
  }
};

// The numbers are stored, so a new value goes last.
enum class Creation { overwrite, append, keep };
template <>
inline constexpr auto names_of<Creation> =
    std::to_array<std::string_view>({"overwrite", "append", "dontOverwrite"});

struct Transfer {
  std::string file;
  std::string source;  // URIs, without passwords.
  std::string target;
  Creation creation = Creation::overwrite;
  bool delete_at_end = false;
};

struct Credential {
  std::string user;
  std::string password;
};
// By "source N" or "target N", where N is the transfer's place in the job. Never stored with the job.
using Credentials = std::map<std::string, Credential>;

using Variables = std::map<std::string, std::string>;

// What a job that runs where it was submitted takes from the process that submitted it, besides variables.
struct CallerProcess {
  std::optional<unsigned> umask;
  std::map<std::string, Count> limits;  // Soft limits, by the names of prlimit's options.
  // A node has the caller's folder, and not merely one of that name, if it finds this number or this entry.
  MaybeCount folder_inode;
  std::string folder_entry;
};

// What may be changed of a job that waits.
struct JobChanges {
  std::optional<std::string> name;
  std::optional<std::string> partition;
  MaybeCount wall_seconds;
  MaybeCount memory_per_node;

  // Both sets of changes, where these win.
  JobChanges after(const JobChanges& earlier) const {
    return {name ? name : earlier.name, partition ? partition : earlier.partition,
            wall_seconds ? wall_seconds : earlier.wall_seconds,
            memory_per_node ? memory_per_node : earlier.memory_per_node};
  }
};

// How a job asked for its size, so that advice can name the same options. Options are named without dashes,
// and whatever is not known is empty.
struct RequestForm {
  std::string processor_option;  // cpus, cpus-per-task, ntasks or ntasks-per-node.
  std::string memory_option;     // mem, mem-per-cpu or mem-per-gpu.
  std::string gpu_option;        // gpu, gres, gpus, gpus-per-node, gpus-per-socket or gpus-per-task.
  std::string gpu_model;
  // Over all nodes. A scheduler may give more, such as whole cores or whole nodes.
  std::optional<std::int64_t> processors;
  std::optional<std::int64_t> tasks;
  std::optional<std::int64_t> gpus;
  std::optional<std::int64_t> memory_amount;  // The bytes that the memory option names.
  bool is_exclusive = false;
  bool is_heterogeneous = false;

  bool operator==(const RequestForm&) const = default;
};

// An activity that a job waits for.
struct Dependency {
  std::int64_t after = 0;
  bool must_finish = true;  // False if any end will do.

  bool operator==(const Dependency&) const = default;
};

// Files that a job takes from an earlier job.
struct Handover {
  std::int64_t from = 0;
  std::string pattern;  // In the earlier job's working directory. Empty for the inputs sent with that job.
  // The service fills in the fields below.
  std::string folder;
  std::string working_directory;
  bool is_of_array = false;
  Count finished_elements = 0;  // Of an array that must finish: how many elements will have finished.
  // Of an array that has been mended, as the files are copied: by index, the folder of the latest run.
  std::map<std::string, std::string> rerun_folders;
};

// Large inputs that are stored once. The job gets a link to them.
struct DataLink {
  std::string name;  // In the job's working directory.
  std::string id;
  std::string path;  // Where the link leads. The service fills it in.
};

struct JobSpec {
  std::string name;
  Strings projects;
  Strings notes;            // Description and annotations.
  std::string application;  // A name to look up in the settings, if there is no executable.
  std::string application_version;
  std::string executable;
  Strings arguments;
  Variables environment;
  std::string working_directory;
  std::string input;
  std::string output;
  std::string error;
  std::string user_name;
  std::string group_name;
  std::string parallel_variation;  // Not empty for an SPMD job: "OpenMPI".
  Count parallel_processes = 0;
  Strings parallel_launcher;
  MaybeCount wall_seconds;
  bool requeue = false;  // The job asks to run again from its start, if the scheduler takes it off its nodes.
  std::map<std::string, Count> limits;  // By the names of prlimit's options: "cpu", "nofile".
  Requirements needs;
  std::vector<Transfer> transfers;
  Strings awaited_files;
  Strings awaited_archives;      // The awaited files that are tar archives, to be unpacked.
  std::string awaited_manifest;  // The awaited file that lists inputs by their contents.
  Strings owed_inputs;           // A rerun's manifest must have these, which the first run never got.
  std::vector<DataLink> data;
  std::string owner_folder;  // With a manifest: where the owner's cache and data are.

  std::string script;  // A batch script, in place of an executable.
  std::string script_name;
  bool login = false;  // The job starts in its account's login environment.
  // A script's own files, with fields such as %j. The default streams are then links to these files.
  std::string input_pattern;
  std::string output_pattern;
  std::string error_pattern;
  bool appends_output = false;

  // The folder that the job was submitted from, if the job is to run as it would there.
  std::string submit_directory;
  std::string script_path;  // With a submit directory, where the script lay.
  CallerProcess caller;
  // The caller's variables may hold secrets, so their values are kept apart from the store.
  bool has_caller_variables = false;
  Strings caller_variables;  // The variables that the job names. No profile may change these.

  // The scheduler's own options, in order and with repeats. Only the driver reads them. What they ask for is
  // in the other fields too.
  Strings scheduler_options;
  bool options_are_typed = false;  // The other fields say all that those options ask of nodes.
  std::string quality_of_service;
  Strings clusters;                    // The job may run only on a cluster that has one of these names.
  Strings scheduler_dependencies;      // The scheduler's ids of the jobs that those options wait for.
  bool waits_for_namesakes = false;    // So the job must reach the scheduler in its turn.
  bool scheduler_may_requeue = false;  // Although the job has not asked for that.

  std::string array;       // The array's indexes, such as "1-500%20".
  Count most_at_once = 0;  // Of the array's elements. 0 is any number.
  bool is_swept = false;   // Each element has a description of its own.
  std::string table;       // CSV, with a row for each element. It is taken out as the elements are made.
  Count longest_row = 0;   // The bytes of one element's variables. 0 for an array that had no table.
  std::int64_t mends = 0;  // The array whose elements these elements take the place of.
  Count retries = 0;
  std::vector<Dependency> dependencies;
  std::vector<Handover> handovers;
  bool starts_held = false;
  bool notifies = false;  // The job's user is to be told of its end.

  bool has_program() const { return !executable.empty() || !script.empty(); }
  // What is needed to keep the job in a queue and to follow it. The outline does not grow with the
  // description.
  JobSpec outline() const;
  // An array's outline is copied for each element, so the outline leaves out even what the elements need of a
  // node.
  JobSpec shared_outline() const;
  // Holds for an outline too, which lacks the script's text.
  bool is_script() const { return scheduler_may_requeue; }
  bool may_run_again() const { return requeue || scheduler_may_requeue; }
  bool has_scheduler_options() const { return !scheduler_options.empty(); }
  bool has_untyped_needs() const { return has_scheduler_options() && !options_are_typed; }
  void change(const JobChanges& changes);
  // Also drops repeats.
  void sort_awaited_files();
  // Whether the named file of the job's folder is the job's executable.
  bool runs(std::string_view file) const;
  void tighten_limit(const std::string& limit, Count value) {
    Count& tightest = limits.try_emplace(limit, value).first->second;
    tightest = std::min(tightest, value);
  }
};

// The stored form, and the form sent to bes-runner. Fields may be added, never renamed.
std::string encode(const JobSpec& spec);
JobSpec decode_job_spec(std::string_view bytes);
std::string encode(const Credentials& credentials);
Credentials decode_credentials(std::string_view bytes);

// Whether the name is relative, with no ".." in it.
bool stays_inside_folder(std::string_view file_name);
// Whether it also has one spelling only, with no ".", no doubled or last slash, and no zero byte.
bool is_plain_path(std::string_view file_name);
// The folder that `name` means to someone in the folder `from`, with no slash at its end.
std::string joined_folder(const std::string& from, const std::string& name);

}  // namespace besd
