#include "service/execution/slurm/slurm_driver.h"

#include <unistd.h>

#include "common/bytes.h"
#include "common/failure.h"
#include "dynattrs/model/hostlist.h"
#include "service/execution/batch/job_script.h"
#include "service/execution/slurm/slurm_output.h"
#include "service/model/activity/array_indexes.h"
#include "service/model/activity/job_folder.h"
#include "service/model/activity/sbatch_options.h"

namespace besd {

namespace {

Path folder_of_sbatch() {
  const std::string search_path = environment_value("PATH");
  for (const Path folder : words(search_path, ":")) {
    if (access((folder / "sbatch").c_str(), X_OK) == 0) return std::filesystem::absolute(folder);
  }
  fail("sbatch is not on PATH; install Slurm's client commands, or set backend.programs to their folder");
}

Count megabytes(Count bytes) { return (bytes + (1 << 20) - 1) >> 20; }

template <class Value>
void add_option(Strings& options, std::string_view name, const Value& value) {
  options.push_back(fmt::format("--{}={}", name, value));
}

// A script, or a job with sbatch's own options for its size, gets only the counts that the job gave. Any
// other count would show in the job's variables, or override the job's options.
void add_size(Strings& options, const JobSpec& spec, const Shape& shape) {
  const Requirements& needs = spec.needs;
  const auto has = [&](std::string_view name) {
    return value_of_option(spec.scheduler_options, name).has_value();
  };
  const auto tasks_on = [&](Count processors) {
    return std::max<Count>(1, processors / needs.processors_per_task);
  };
  const bool has_tasks =
      has("ntasks") || has("ntasks-per-node") || has("cpus-per-task") || has("ntasks-per-gpu");
  const bool sizes_itself = !spec.script.empty() || has_tasks || has("nodes") || has("nodelist");
  const bool counts_processors = needs.processors || needs.processors_per_node;
  if (!has("ntasks") && (!sizes_itself || counts_processors))
    add_option(options, "ntasks", tasks_on(shape.processors));
  if (needs.processors_per_task > 1) add_option(options, "cpus-per-task", needs.processors_per_task);
  const bool chooses_nodes =
      has("nodes") || has("nodelist") || has_tasks || (sizes_itself && !counts_processors);
  if (const MaybeCount nodes = chooses_nodes ? needs.nodes : shape.nodes)
    add_option(options, "nodes", *nodes);
  if (needs.processors_per_node) add_option(options, "ntasks-per-node", tasks_on(*needs.processors_per_node));
  if (shape.memory_per_node > 0) {
    add_option(options, "mem", megabytes(shape.memory_per_node));
  } else if (shape.memory_per_processor > 0) {
    add_option(options, "mem-per-cpu", megabytes(shape.memory_per_processor));
  }
  if (needs.exclusive) options.emplace_back("--exclusive");
}

void add_choice_of_nodes(Strings& options, const Placement& placement) {
  Strings resources;
  for (const Resource& resource : placement.resources) {
    const std::string model = resource.model.empty() ? "" : ":" + resource.model;
    resources.push_back(fmt::format("{}{}:{}", resource.kind, model, resource.count));
  }
  if (!resources.empty()) add_option(options, "gres", join(resources, ","));
  if (!placement.features.empty()) add_option(options, "constraint", join(placement.features, "&"));
  if (!placement.node.empty()) add_option(options, "nodelist", placement.node);
}

// One argument holds 128 KiB, so a long list of nodes goes in a file.
void add_exclusions(SubmitCommand& submit, Strings nodes, const JobSpec& spec, const Path& folder) {
  constexpr size_t longest_argument = 64 << 10;
  constexpr const char* file_name = "excluded-nodes";
  if (nodes.empty()) return;
  // This option replaces the job's own --exclude.
  std::ranges::move(expand_hostlist(value_of_option(spec.scheduler_options, "exclude").value_or("")),
                    std::back_inserter(nodes));
  std::string value = compress_hostlist(nodes, Brackets::only_at_the_end);
  if (value.size() > longest_argument) {
    // sbatch sizes its buffer by the lines, and leaves no room for commas that the lines do not have.
    submit.files[file_name] = join(nodes, ",\n") + ",\n";
    value = folder / file_name;
  }
  add_option(submit.command.arguments, "exclude", value);
}

// How we find the job again. Only Slurm's own messages go to sbatch's --output, since the script gives the
// program separate streams.
void add_marks(Strings& options, const Job& job, const Subarray& subarray) {
  const bool is_subarray = !subarray.elements.empty();
  const std::string folder = is_subarray ? job.array().folder() : job.folder();
  const std::string messages =
      is_subarray ? std::string(element_messages_prefix) + "%A_%a" : scheduler_messages_name;
  add_option(options, "output", replace_all(folder, "%", "%%") + "/" + messages);
  add_option(options, "chdir", folder);
  add_option(options, "comment",
             is_subarray ? fmt::format("{}+{}", job.array().tag, subarray.offset) : job.tag);
  if (!is_subarray) return;
  std::vector<std::int64_t> indexes;
  indexes.reserve(subarray.elements.size());
  for (const auto& element : subarray.elements) indexes.push_back(element.first - subarray.offset);
  const std::string limit = job.spec.most_at_once > 0 ? fmt::format("%{}", job.spec.most_at_once) : "";
  add_option(options, "array", spell_indexes(indexes) + limit);
}

std::string unguessable_separator() { return "|" + random_hex().substr(0, 16); }

}  // namespace

SlurmDriver::SlurmDriver(const SlurmSettings& settings)
    : programs_(settings.programs.empty() ? folder_of_sbatch() : settings.programs),
      has_srun_(access((programs_ / "srun").c_str(), X_OK) == 0),
      project_(settings.project) {
  // sbatch passes this PATH on to the job, which finds srun there.
  environment_.push_back(fmt::format("PATH={}:{}", settings.search_path, programs_.string()));
  std::string slurm_conf = settings.slurm_conf;
  if (slurm_conf.empty()) slurm_conf = environment_value("SLURM_CONF");
  if (!slurm_conf.empty()) environment_.push_back("SLURM_CONF=" + slurm_conf);
}

Command SlurmDriver::command(const char* program, Strings arguments) const {
  arguments.insert(arguments.begin(), programs_ / program);
  return {std::move(arguments), environment_};
}

Command SlurmDriver::query_command(const char* program, Strings arguments) const {
  Command query = command(program, std::move(arguments));
  query.environment.emplace_back("SLURM_TIME_FORMAT=%s");
  return query;
}

Query<SchedulerConfig> SlurmDriver::config() const {
  return {query_command("scontrol", {"show", "config"}), parse_config};
}

Query<std::vector<ListedJob>> SlurmDriver::jobs(const SchedulerConfig& config, const std::string& id) const {
  const bool with_sluid = config.has_unique_job_ids;
  const std::string separator = unguessable_separator();
  Command squeue = query_command("squeue", {"--noheader", "--all", "--array", "--states=all", "--sort=i"});
  // For one id, squeue has the controller send only that job.
  if (!id.empty()) add_option(squeue.arguments, "jobs", id);
  // In the environment, since other users can read a command line.
  squeue.environment.push_back("SQUEUE_FORMAT2=" + squeue_format(separator, with_sluid));
  return {squeue, [=](const std::string& output) { return parse_squeue(output, separator, with_sluid); }};
}

// sinfo takes nine times as long for the same nodes, and knows neither architecture nor system.
Query<std::vector<ListedNode>> SlurmDriver::nodes() const {
  return {query_command("scontrol", {"--all", "--details", "--oneliner", "show", "nodes"}),
          [](const std::string& output) { return parse_nodes(output, current_time()); }};
}

Query<std::vector<Partition>> SlurmDriver::partitions() const {
  return {query_command("scontrol", {"--all", "--oneliner", "show", "partitions"}), parse_partitions};
}

Query<std::vector<ListedReservation>> SlurmDriver::reservations() const {
  return {query_command("scontrol", {"--oneliner", "show", "reservations"}),
          [](const std::string& output) { return parse_reservations(output, current_time()); }};
}

Query<std::vector<ListedJob>> SlurmDriver::records(const Strings& ids) const {
  const std::string separator = unguessable_separator();
  Strings options{"--noheader", "--parsable", "--allocations", "--allusers", "--duplicates"};
  add_option(options, "delimiter", separator);
  add_option(options, "format", sacct_format);
  add_option(options, "jobs", join(ids, ","));
  return {query_command("sacct", std::move(options)),
          [separator](const std::string& output) { return parse_sacct(output, separator); }};
}

Query<EntitlementsByAccount> SlurmDriver::entitlements() const {
  return {query_command("sacctmgr",
                        {"--noheader", "--parsable2", "show", "associations", "format=User,Account,QOS"}),
          parse_associations};
}

std::string SlurmDriver::script_for(const Job& job, const Placement& placement) const {
  constexpr ScriptVariables variables{.job_id = "SLURM_JOB_ID",
                                      .node_list = "SLURM_JOB_NODELIST",
                                      .restart_count = "SLURM_RESTART_COUNT",
                                      .node_name = "SLURMD_NODENAME",
                                      .submit_folder = "SLURM_SUBMIT_DIR",
                                      .array_id = "SLURM_ARRAY_JOB_ID",
                                      .array_index = "SLURM_ARRAY_TASK_ID",
                                      .open_mode = "SLURM_OPEN_MODE",
                                      .step_group_prefix = "step_",
                                      .step_launchers = "srun mpirun mpiexec"};
  const Strings& launcher = job.spec.parallel_launcher;
  if (!has_srun_ || launcher.empty() || launcher.front() != "srun")
    return job_script(job, variables, placement);
  // Another installation's srun may come first on the job's path.
  Job with_our_srun = job;
  with_our_srun.spec.parallel_launcher.front() = programs_ / "srun";
  return job_script(with_our_srun, variables, placement);
}

SubmitCommand SlurmDriver::submit(const Job& job, const Placement& placement) const {
  const JobSpec& spec = job.spec;
  // Our own resource limits are a daemon's, not the user's. The job's options may override these two options,
  // and no others.
  Strings options{"--export=ALL", "--propagate=NONE"};
  options.insert(options.end(), spec.scheduler_options.begin(), spec.scheduler_options.end());
  // A plug-in's option that lacks a value would take the next option as its value, so the next is an option
  // that we can spare.
  options.insert(options.end(), {"--ignore-pbs", "--parsable", "--open-mode=append"});
  add_marks(options, job, placement.subarray);
  // Without --requeue the site's setting holds, and the claim keeps a job that has begun from running again.
  if (spec.requeue) options.emplace_back("--requeue");
  add_option(options, "job-name",
             spec.name.empty() ? fmt::format("bes-{}", job.activity.parent.value_or(job.activity.id))
                               : printable(spec.name));
  add_size(options, spec, placement.shape);
  if (spec.wall_seconds) add_option(options, "time", (*spec.wall_seconds + 59) / 60);
  if (!spec.needs.partition.empty()) add_option(options, "partition", join(spec.needs.partitions(), ","));
  if (project_ != ProjectUse::none && !spec.projects.empty())
    add_option(options, name_of(project_), spec.projects.front());
  add_choice_of_nodes(options, placement);

  SubmitCommand submit{command("sbatch", std::move(options))};
  add_exclusions(submit, placement.excluded, spec,
                 placement.subarray.elements.empty() ? job.folder() : job.array().folder());
  submit.command.input = script_for(job, placement);
  submit.command.signs_of_waiting = signs_of_a_full_queue();
  return submit;
}

// "17" or "17;cluster", on the last line, since a site's wrapper may print a banner first.
std::optional<std::string> SlurmDriver::submitted_id(std::string_view output) const {
  const std::string_view last_line = split(trim(output), "\n").back();
  const std::string_view id = split(last_line, ";").front();
  if (!parse_number<Count>(id)) return std::nullopt;
  return std::string(id);
}

Command SlurmDriver::cancel(const Strings& ids) const {
  Strings arguments{"--quiet"};
  arguments.insert(arguments.end(), ids.begin(), ids.end());
  return command("scancel", std::move(arguments));
}

std::string SlurmDriver::element_id(const std::string& array_id, std::int64_t index) const {
  return fmt::format("{}_{}", array_id, index);
}

Command SlurmDriver::hold(const Strings& ids) const { return command("scontrol", {"uhold", join(ids, ",")}); }

Command SlurmDriver::release(const Strings& ids) const {
  return command("scontrol", {"release", join(ids, ",")});
}

Command SlurmDriver::unpin(const std::string& id) const {
  return command("scontrol", {"update", "JobId=" + id, "ReqNodeList="});
}

// The other holds are such as JobHeldAdmin, JobHoldMaxRequeue and "launch failed requeued held".
ConfirmedHold SlurmDriver::hold_in(std::string_view reason) const {
  if (!reason.starts_with("Slurm: ")) return ConfirmedHold::none;
  if (reason.starts_with("Slurm: JobHeldUser")) return ConfirmedHold::owners;
  const bool is_held = contains(reason, "JobHeld") || contains(reason, "JobHold") ||
                       contains(reason, "requeued held") || contains(reason, "held state");
  return is_held ? ConfirmedHold::other : ConfirmedHold::none;
}

Strings SlurmDriver::ignored_in(const JobSpec& spec, const SchedulerConfig* config) const {
  Strings ignored;
  for (size_t i = 0; i < spec.projects.size(); ++i) {
    std::string why;
    if (i > 0) why = "Slurm takes one project for each job";
    if (project_ == ProjectUse::none) why = "the site has not set backend.project";
    if (project_ == ProjectUse::wckey && config != nullptr && config->has_accounting &&
        !config->keeps_work_keys)
      why = "the site has not set TrackWCKey";
    if (why.empty()) continue;
    ignored.push_back(
        fmt::format("JobProject: {} is kept for filters, but will not reach Slurm's accounting, since {}",
                    in_quotes(spec.projects[i]), why));
  }
  return ignored;
}

CommandError SlurmDriver::classify(std::string_view errors) const { return classify_slurm_error(errors); }

std::optional<Ending> SlurmDriver::cause_in(std::string_view messages, const std::string& id) const {
  return cause_in_slurm_messages(messages, id);
}

}  // namespace besd
