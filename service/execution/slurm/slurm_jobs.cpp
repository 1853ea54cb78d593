// Jobs, as squeue and sacct print them. A job's state outranks its exit code.
#include <cmath>
#include <unordered_map>

#include "common/failure.h"
#include "dynattrs/model/hostlist.h"
#include "service/execution/batch/script_path.h"
#include "service/execution/slurm/slurm_output.h"
#include "service/execution/slurm/slurm_text.h"
#include "service/model/activity/file_pattern.h"

namespace besd {

namespace {

constexpr std::string_view squeue_columns =
    "JobArrayID,UserID,UserName,State,exit_code,SubmitTime,StartTime,EndTime,NodeList,NumCPUs,Reason,"
    "ReqNodes,"
    "Partition,Feature,BatchFlag,BatchHost,StdOut,StdErr,"
    "Account,Name,Command,WorkDir,RestartCnt,JobID,TimeLimit,TimeUsed,tres-alloc,tres-per-job,tres-per-node,"
    "NumNodes,tres-per-task,NumTasks";

std::vector<std::string_view> columns_of_squeue(bool with_sluid) {
  std::vector<std::string_view> columns = split(squeue_columns, ",");
  if (with_sluid) columns.emplace_back("SLUID");
  return columns;
}

// A command's output, one row at a time.
class OutputRows {
 public:
  // Throws unless the fields make whole rows.
  OutputRows(std::string_view program, const std::vector<std::string_view>& columns, std::string_view output,
             std::string_view separator)
      : fields_(split(output, separator)) {
    if (fields_.size() % columns.size() != 1 || !trim(fields_.back()).empty())
      fail("{} printed something unexpected: {}", program, in_quotes(output));
    for (const auto name : columns) places_.emplace(name, places_.size());
  }

  bool next() { return ++rows_read_ * places_.size() < fields_.size(); }
  std::string_view operator[](std::string_view column) const {
    return fields_[(rows_read_ - 1) * places_.size() + places_.at(column)];
  }

 private:
  std::vector<std::string_view> fields_;
  std::unordered_map<std::string_view, size_t> places_;
  size_t rows_read_ = 0;
};

struct SlurmJob {
  std::string id;  // "17", "17_3" in an array, or "17+1" for a component of a heterogeneous job.
  std::string number;
  std::string uid;
  std::string user;
  std::string state;
  int exit_code = 0;
  int signal = 0;
  Time submitted;
  std::optional<Time> started;
  std::optional<Time> ended;
  std::string nodes;
  std::optional<std::int64_t> processors;
  std::string reason;
  std::string required_nodes;
  std::string account;
  std::string name;
  std::string tag;
  std::string script;
  std::optional<SchedulersView> view;  // Only from squeue. Its figures are filled in from those below.
  std::optional<std::int64_t> node_count;
  int restarts = 0;
  std::string measured_as;
  Usage given;  // Less the processors.
  std::optional<Duration> time_used;
};

std::string field_text(std::string_view field) { return clean_text(unless_null(trim(field))); }

// "7:0" in later releases; 22.05 prints the raw wait status, 1792.
void read_exit_code(std::string_view text, SlurmJob& job) {
  const auto parts = split(text, ":");
  const auto first = parse_number<std::int64_t>(parts[0]).value_or(0);
  if (parts.size() > 1) {
    job.exit_code = static_cast<int>(first);
    job.signal = parse_number<int>(parts[1]).value_or(0);
  } else {
    job.exit_code = static_cast<int>((first >> 8) & 0xff);
    job.signal = static_cast<int>(first & 0x7f);
  }
}

std::optional<Duration> duration_in(std::string_view field) {
  const MaybeCount seconds = slurm_duration(trim(field));
  if (!seconds) return std::nullopt;
  return from_seconds(*seconds);
}

// "512M" or "1.50G".
std::optional<std::int64_t> bytes_in(std::string_view text) {
  const size_t unit = text.empty() ? std::string_view::npos : std::string_view("KMGTP").find(text.back());
  if (unit == std::string_view::npos) return std::nullopt;
  const double bytes =
      parse_number<double>(text.substr(0, text.size() - 1)).value_or(0) * std::pow(1024, unit + 1);
  if (bytes > 0 && bytes < 1e18) return static_cast<std::int64_t>(bytes);
  return std::nullopt;
}

// "cpu=4,mem=8G,node=1,gres/gpu=2". The GPUs are there only if the site has Slurm keep count of GPUs.
Usage given_in(std::string_view trackable_resources, std::string_view time_limit) {
  Usage given{.time_limit = duration_in(time_limit)};
  for (const auto item : words(trackable_resources, ", ")) {
    const std::string_view value = item.substr(item.find('=') + 1);
    if (item.starts_with("mem=")) given.memory_bytes = bytes_in(value);
    if (item.starts_with("gres/gpu=")) given.gpus = parse_number<std::int64_t>(value);
  }
  return given;
}

std::int64_t gpus_requested(const OutputRows& row) {
  const auto count = [](std::string_view field) { return parse_number<Count>(trim(field)).value_or(1); };
  const Count for_the_job = gpus_in_request(row["tres-per-job"]);
  const Count for_its_nodes = gpus_in_request(row["tres-per-node"]) * count(row["NumNodes"]);
  const Count for_its_tasks = gpus_in_request(row["tres-per-task"]) * count(row["NumTasks"]);
  return static_cast<std::int64_t>(std::max({for_the_job, for_its_nodes, for_its_tasks}));
}

// Of an element of an array.
std::optional<std::int64_t> index_in(std::string_view id) {
  const auto parts = split(id, "_");
  return parts.size() == 2 ? parse_number<std::int64_t>(parts[1]) : std::nullopt;
}

// Only "a&b" is a list of traits, and only GPUs on each node can have a model.
std::string needs_in(const OutputRows& row) {
  Strings needs;
  const std::string features = field_text(row["Feature"]);
  if (features.find_first_of("|[(*") == std::string::npos) {
    for (const auto feature : words(features, "&,")) needs.push_back(fmt::format("trait:{}", feature));
  }
  for (const auto item : words(unless_null(trim(row["tres-per-node"])), ",")) {
    if (!item.starts_with("gres")) continue;
    const std::string resource = replace_all(item.substr(std::min<size_t>(5, item.size())), "=", ":");
    const bool has_count = parse_number<Count>(split(resource, ":").back()).has_value();
    needs.push_back(has_count ? resource : resource + ":1");
  }
  return clean_text(join(needs, ","));
}

// squeue prints the files' patterns. 22.05 prints a plain job's default name for an element too.
void add_logs(ListedDescription& description, const OutputRows& row, const SlurmJob& job) {
  if (job.nodes.empty() || trim(row["BatchFlag"]) == "0") return;
  const auto index = index_in(job.id);
  const PatternFacts facts{.account = job.user,
                           .name = job.name,
                           .node = field_text(row["BatchHost"]),
                           .id = parse_number<std::int64_t>(job.number).value_or(0),
                           .array = index ? parse_number<std::int64_t>(split(job.id, "_")[0]) : std::nullopt,
                           .index = index.value_or(0)};
  const Path directory = row["WorkDir"];
  const auto file_in = [&](std::string_view field) -> std::string {
    Path pattern = unless_null(field);
    if (index && pattern == directory / ("slurm-" + job.number + ".out"))
      pattern = default_output_pattern(/*is_array=*/true);
    // A % in the working directory is no field.
    if (pattern.native().starts_with(directory.native() + "/"))
      pattern = pattern.lexically_relative(directory);
    return pattern.empty() ? "" : (directory / file_named_by(pattern.native(), facts)).lexically_normal();
  };
  description.output = file_in(row["StdOut"]);
  description.error = file_in(row["StdErr"]);
}

SchedulersView view_in(const OutputRows& row, const SlurmJob& job) {
  SchedulersView view{.name = job.name, .partition = field_text(row["Partition"])};
  view.description.needs = needs_in(row);
  add_logs(view.description, row, job);
  return view;
}

void add_component(SlurmJob& job, const SlurmJob& component) {
  const auto add = [](std::optional<std::int64_t>& sum, std::optional<std::int64_t> part) {
    sum = sum && part ? std::optional(*sum + *part) : std::nullopt;
  };
  add(job.processors, component.processors);
  add(job.node_count, component.node_count);
  add(job.given.memory_bytes, component.given.memory_bytes);
  add(job.given.gpus, component.given.gpus);
  job.measured_as += " " + component.measured_as;
  if (job.nodes.empty() || component.nodes.empty()) return;
  Strings nodes = expand_hostlist(job.nodes + "," + component.nodes);
  std::ranges::sort(nodes);
  nodes.erase(std::ranges::unique(nodes).begin(), nodes.end());
  job.nodes = compress_hostlist(nodes);
}

// A heterogeneous job is one job, with the id and the state of its first component.
void join_components(std::vector<SlurmJob>& jobs) {
  std::map<std::pair<std::string, Time>, SlurmJob*> leaders;
  for (SlurmJob& job : jobs) {
    if (!job.id.ends_with("+0")) continue;
    job.id.resize(job.id.size() - 2);
    leaders[{job.id, job.submitted}] = &job;
  }
  for (SlurmJob& job : jobs) {
    if (!contains(job.id, "+")) continue;
    const auto leader = leaders.find({std::string(split(job.id, "+")[0]), job.submitted});
    if (leader != leaders.end()) add_component(*leader->second, job);
  }
  std::erase_if(jobs, [](const SlurmJob& job) { return contains(job.id, "+"); });
}

std::optional<Ending> ending_of(const SlurmJob& job) {
  const std::string_view state = split(job.state, " ")[0];
  const std::string said = "Slurm reports " + job.state;
  if (state == "COMPLETED") return Ending::exited(0);
  if (state == "CANCELLED") return Ending::by_request();
  if (state == "TIMEOUT" || state == "DEADLINE") return Ending::failed(reason::time_limit, said);
  if (state == "OUT_OF_MEMORY") return Ending::failed(reason::out_of_memory, said);
  if (state == "NODE_FAIL" || state == "BOOT_FAIL") return Ending::failed(reason::node_failure, said);
  if (state == "PREEMPTED") return Ending::failed(reason::preempted, said);
  if (state != "FAILED" && state != "LAUNCH_FAILED") return std::nullopt;
  if (job.reason == "JobLaunchFailure" && job.signal > 32)
    return Ending::failed(reason::start_failed, said + " (JobLaunchFailure)");
  Ending never_began = Ending::failed(reason::start_failed, fmt::format("{} ({})", said, job.reason));
  // Slurm keeps a record of a job that it has refused, with a status that reads as a signal.
  if (job.nodes.empty()) return never_began;
  if (job.signal != 0) return Ending::signalled(job.signal);
  if (job.exit_code != 0) return Ending::exited(job.exit_code);
  return never_began;
}

bool is_in_queue(const SlurmJob& job) {
  return job.state == "PENDING" || job.state.starts_with("REQUEUE") || job.state.ends_with("_HOLD") ||
         job.state == "SPECIAL_EXIT";
}

// The job has nodes, but the script has not been started, and Slurm may yet take the nodes back.
bool is_being_set_up(const SlurmJob& job) {
  return job.state == "CONFIGURING" || (job.state == "RUNNING" && job.reason == "Prolog");
}

bool is_leaving(const SlurmJob& job) { return job.state == "COMPLETING" || job.state == "REQUEUED"; }

std::string waiting_text(const SlurmJob& job) {
  if (job.state == "CONFIGURING") return "Slurm: its nodes are being made ready";
  if (job.reason.empty()) return "Slurm: not yet considered";
  if (job.reason == "JobHeldUser") return "Slurm: JobHeldUser (held until its owner releases it)";
  if (job.reason == "JobHeldAdmin") return "Slurm: JobHeldAdmin (held until an administrator releases it)";
  if (job.reason == "launch failed requeued held")
    return "Slurm: launch failed requeued held (a node's prolog or slurmd failed, and the job is held until "
           "it is released)";
  return "Slurm: " + job.reason;
}

// Slurm can give an id out twice, so an id alone is no identity. A requeued job gets a new submit time.
std::string identity_of(const SlurmJob& job) { return fmt::format("{} {} ", job.id, job.uid); }
std::string key_of(const SlurmJob& job) {
  return identity_of(job) + std::to_string(job.submitted.time_since_epoch() / 1s);
}

Event event_of(const SlurmJob& job) {
  Event event{.at = current_time(), .local_id = job.id, .scheduler_key = key_of(job)};
  // While a job leaves its nodes, Slurm counts only what the job has yet to give back.
  if (job.view) {
    Requested& requested = event.view.emplace(*job.view).requested;
    if (!is_leaving(job))
      requested = {job.processors, job.node_count, job.given.memory_bytes, job.given.gpus};
    requested.wall_time = job.given.time_limit;
  }
  if (is_in_queue(job) || is_being_set_up(job)) {
    event.waiting_for = waiting_text(job);
    event.requeued = job.restarts > 0 && !is_leaving(job);
    if (job.state == "PENDING") event.estimated_start = job.started;
    return event;
  }
  // In a federation, the cluster where a job was submitted says REVOKED once another cluster has started the
  // job.
  if (job.state == "REVOKED") {
    event.kind = Event::started;
    return event;
  }
  if (!job.nodes.empty()) {
    event.kind = Event::started;
    // While a requeued job leaves its nodes, Slurm already gives the earliest time of its next start.
    if (!is_leaving(job) || job.restarts == 0) event.started_at = job.started;
    event.nodes = job.nodes;
    event.measured_as = job.measured_as;
    if (!is_leaving(job)) event.usage = job.given;
    event.usage.processors = job.processors;
  }
  if (job.state == "SUSPENDED") event.waiting_for = "Slurm: suspended";
  if (job.state == "STOPPED") event.waiting_for = "Slurm: suspended by SIGSTOP";
  if (const auto ending = ending_of(job)) {
    event.kind = Event::exited;
    event.at = job.ended.value_or(event.at);
    event.ending = *ending;
    if (event.started_at) event.usage.allocated_time = job.time_used;
  }
  return event;
}

ListedJob listed(const SlurmJob& job) {
  const auto index = index_in(job.id);
  return {.id = job.id,
          .key = key_of(job),
          .identity = identity_of(job),
          .uid = job.uid,
          .account = job.user.empty() ? job.uid : job.user,
          .name = job.name,
          .project = job.account,
          .number = job.number,
          .tag = job.tag,
          .script = job.script,
          .submitted = job.submitted,
          .restarts = job.restarts,
          .held_by_user = job.state == "PENDING" && job.reason == "JobHeldUser",
          .is_held = job.state == "PENDING" && job.reason.starts_with("JobHeld"),
          .pinned_to = job.required_nodes,
          .is_leaving = is_leaving(job),
          .runs_elsewhere = job.state == "REVOKED",
          .ended_by_itself = job.state == "COMPLETED" || job.state == "FAILED",
          .array_id = index ? std::string(split(job.id, "_")[0]) : "",
          .array_index = index.value_or(0),
          .event = event_of(job)};
}

std::vector<ListedJob> all_listed(std::vector<SlurmJob> jobs) {
  join_components(jobs);
  std::vector<ListedJob> rows;
  rows.reserve(jobs.size());
  std::ranges::transform(jobs, std::back_inserter(rows), listed);
  return rows;
}

}  // namespace

std::string squeue_format(std::string_view separator, bool with_sluid) {
  Strings fields;
  for (const auto column : columns_of_squeue(with_sluid))
    fields.push_back(fmt::format("{}:{}", column, separator));
  return join(fields, ",");
}

std::vector<ListedJob> parse_squeue(std::string_view output, std::string_view separator, bool with_sluid) {
  std::vector<SlurmJob> jobs;
  for (OutputRows row("squeue", columns_of_squeue(with_sluid), output, separator); row.next();) {
    SlurmJob job{.id = field_text(row["JobArrayID"]),
                 .number = field_text(row["JobID"]),
                 .uid = field_text(row["UserID"]),
                 .user = field_text(row["UserName"]),
                 .state = field_text(row["State"]),
                 .submitted = slurm_time(row["SubmitTime"]).value_or(Time()),
                 .started = slurm_time(row["StartTime"]),
                 .ended = slurm_time(row["EndTime"]),
                 .nodes = field_text(row["NodeList"]),
                 .processors = parse_number<std::int64_t>(row["NumCPUs"]),
                 .reason = field_text(row["Reason"]),
                 .required_nodes = field_text(row["ReqNodes"]),
                 .account = field_text(row["Account"]),
                 .name = clean_text(trim(row["Name"])),
                 .node_count = parse_number<std::int64_t>(split(trim(row["NumNodes"]), "-")[0]),
                 .restarts = parse_number<int>(row["RestartCnt"]).value_or(0),
                 // An array's element has a number of its own, which is what the element's node knows.
                 .measured_as = field_text(row["JobID"]),
                 .given = given_in(row["tres-alloc"], row["TimeLimit"]),
                 .time_used = duration_in(row["TimeUsed"])};
    if (!job.given.gpus) job.given.gpus = gpus_requested(row);
    if (with_sluid) job.measured_as = field_text(row["SLUID"]) + " " + job.measured_as;
    read_exit_code(row["exit_code"], job);
    job.tag = tag_in_row(row["Command"], row["WorkDir"], index_in(job.id));
    if (!job.tag.empty()) job.script = row["Command"];
    job.view = view_in(row, job);
    jobs.push_back(std::move(job));
  }
  return all_listed(std::move(jobs));
}

std::vector<ListedJob> parse_sacct(std::string_view output, std::string_view separator) {
  std::vector<SlurmJob> jobs;
  for (OutputRows row("sacct", split(sacct_format, ","), output, separator); row.next();) {
    SlurmJob job{.id = field_text(row["JobID"]),
                 .uid = field_text(row["UID"]),
                 .state = field_text(row["State"]),
                 .submitted = slurm_time(row["Submit"]).value_or(Time()),
                 .started = slurm_time(row["Start"]),
                 .ended = slurm_time(row["End"]),
                 .nodes = field_text(row["NodeList"]),
                 .processors = parse_number<std::int64_t>(row["AllocCPUS"]),
                 .given = given_in(row["AllocTRES"], row["Timelimit"]),
                 .time_used = duration_in(row["Elapsed"])};
    read_exit_code(row["ExitCode"], job);
    job.tag = tag_in_row(row["SubmitLine"], row["WorkDir"], index_in(job.id));
    jobs.push_back(std::move(job));
  }
  return all_listed(std::move(jobs));
}

}  // namespace besd
