#include "service/execution/slurm/slurm_submit.h"

#include "dynattrs/model/hostlist.h"
#include "service/execution/batch/job_script.h"
#include "service/execution/slurm/slurm_output.h"
#include "service/model/activity/array_indexes.h"
#include "service/model/activity/file_pattern.h"

namespace besd {

namespace {

constexpr ScriptVariables slurm_variables{.job_id = "SLURM_JOB_ID",
                                          .node_list = "SLURM_JOB_NODELIST",
                                          .restart_count = "SLURM_RESTART_COUNT",
                                          .node_name = "SLURMD_NODENAME",
                                          .submit_folder = "SLURM_SUBMIT_DIR",
                                          .array_id = "SLURM_ARRAY_JOB_ID",
                                          .array_index = "SLURM_ARRAY_TASK_ID",
                                          .open_mode = "SLURM_OPEN_MODE",
                                          .step_group_prefix = "step_",
                                          .step_launchers = "srun mpirun mpiexec"};

// The job's own options. Only those before a colon are about the first component of a heterogeneous job.
class OwnOptions {
 public:
  explicit OwnOptions(const JobSpec& spec)
      : first(spec.scheduler_options.begin(), std::ranges::find(spec.scheduler_options, ":")),
        later(spec.scheduler_options.begin() + std::ssize(first), spec.scheduler_options.end()) {}

  // A flag has the empty value.
  std::optional<std::string> value_of(std::string_view name) const {
    const std::string start = fmt::format("--{}", name);
    std::optional<std::string> last;
    for (const auto& option : first) {
      if (option == start) last = "";
      if (option.starts_with(start + "=")) last = option.substr(start.size() + 1);
    }
    return last;
  }
  // The names have spaces between them.
  bool has_any(std::string_view names) const {
    return std::ranges::any_of(words(names),
                               [this](std::string_view name) { return value_of(name).has_value(); });
  }

  const Strings first;
  const Strings later;
};

// A script, or a job with sbatch's own options for its size, gets only the counts that the job gave. Any
// other count would show in the job's variables, or override the job's options.
void add_size(Strings& options, const JobSpec& spec, const OwnOptions& own, const Shape& shape) {
  const Requirements& needs = spec.needs;
  const auto tasks_on = [&](Count processors) {
    return std::max<Count>(1, processors / needs.processors_per_task);
  };
  const bool has_tasks = own.has_any("ntasks ntasks-per-node cpus-per-task ntasks-per-gpu");
  const bool sizes_itself = !spec.script.empty() || has_tasks || own.has_any("nodes nodelist");
  const bool counts_processors = !has_tasks && (needs.processors || needs.processors_per_node);
  // Given only the tasks for each node, sbatch would fill one node.
  const bool needs_more_nodes = has_tasks && !own.has_any("ntasks ntasks-per-gpu") && !needs.nodes &&
                                needs.processors_per_node && needs.processors > needs.processors_per_node;
  if (!sizes_itself || counts_processors || needs_more_nodes)
    add_option(options, "ntasks", tasks_on(shape.processors));
  if (needs.processors_per_task > 1 && !own.has_any("cpus-per-task"))
    add_option(options, "cpus-per-task", needs.processors_per_task);
  const bool chooses_nodes = own.has_any("nodelist") || (sizes_itself && !counts_processors);
  const MaybeCount nodes = chooses_nodes ? needs.nodes : shape.nodes;
  if (nodes && !own.has_any("nodes")) add_option(options, "nodes", *nodes);
  if (needs.processors_per_node && !own.has_any("ntasks-per-node"))
    add_option(options, "ntasks-per-node", tasks_on(*needs.processors_per_node));
  if (needs.exclusive && !own.has_any("exclusive")) options.emplace_back("--exclusive");
}

void add_memory(Strings& options, const OwnOptions& own, const Shape& shape) {
  if (own.has_any("mem mem-per-cpu mem-per-gpu")) return;
  if (shape.memory_per_node > 0) {
    add_option(options, "mem", megabytes(shape.memory_per_node));
  } else if (shape.memory_per_processor > 0) {
    add_option(options, "mem-per-cpu", megabytes(shape.memory_per_processor));
  }
}

void add_choice_of_nodes(Strings& options, const JobSpec& spec, const OwnOptions& own,
                         const Placement& placement) {
  Strings resources;
  for (const Resource& resource : placement.resources) {
    const std::string model = resource.model.empty() ? "" : ":" + resource.model;
    resources.push_back(fmt::format("{}{}:{}", resource.kind, model, resource.count));
  }
  if (!resources.empty() && !own.has_any("gres gpus gpus-per-node gpus-per-task"))
    add_option(options, "gres", join(resources, ","));
  if (!placement.features.empty() && !own.has_any("constraint"))
    add_option(options, "constraint", join(placement.features, "&"));
  if (!spec.needs.partition.empty() && !own.has_any("partition"))
    add_option(options, "partition", join(spec.needs.partitions(), ","));
  if (!placement.node.empty()) add_option(options, "nodelist", placement.node);
}

// One argument holds 128 KiB, so a long list of nodes goes in a file.
void add_exclusions(SubmitCommand& submit, Strings nodes, const OwnOptions& own, const ScriptPath& script) {
  constexpr size_t longest_argument = 64 << 10;
  if (nodes.empty()) return;
  // This option replaces the job's own --exclude.
  std::ranges::move(expand_hostlist(own.value_of("exclude").value_or("")), std::back_inserter(nodes));
  std::string value = compress_hostlist(nodes, Brackets::only_at_the_end);
  if (value.size() > longest_argument) {
    const std::string file_name = script.name + ".excluded";
    // sbatch sizes its buffer by the lines, and leaves no room for commas that the lines do not have.
    submit.setup.files[file_name] = join(nodes, ",\n") + ",\n";
    value = script.folder / file_name;
  }
  add_option(submit.command.arguments, "exclude", value);
}

// Where our script opens the streams itself, only Slurm's own messages go to sbatch's --output.
void add_places(Strings& options, const Job& job, const Subarray& subarray, const ScriptPlan& plan) {
  const JobSpec& spec = job.spec;
  add_option(options, "chdir", starting_folder(job, subarray).native());
  if (plan.scheduler_opens_streams) {
    // Given a name, Slurm would also read any % in the working directory as a field.
    if (spec.output_pattern != default_output_pattern(/*is_array=*/job.activity.parent.has_value()))
      add_option(options, "output", spec.output_pattern);
    if (!spec.error_pattern.empty()) add_option(options, "error", spec.error_pattern);
    if (!spec.input_pattern.empty()) add_option(options, "input", spec.input_pattern);
    return;
  }
  const std::string folder = replace_all(plan.path.folder.parent_path().native(), "%", "%%");
  const std::string messages =
      subarray.elements.empty() ? scheduler_messages_name : std::string(element_messages_prefix) + "%A_%a";
  add_option(options, "output", folder + "/" + messages);
}

void add_array(Strings& options, const JobSpec& spec, const Subarray& subarray) {
  if (subarray.elements.empty()) return;
  std::vector<std::int64_t> indexes;
  indexes.reserve(subarray.elements.size());
  for (const auto& element : subarray.elements) indexes.push_back(element.first - subarray.offset);
  const std::string limit = spec.most_at_once > 0 ? fmt::format("%{}", spec.most_at_once) : "";
  add_option(options, "array", spell_indexes(indexes) + limit);
}

// sbatch would take the limits from its own process, which is a daemon's child. The node reads these
// variables, and applies the site's PropagateResourceLimits to all but those that are marked with a U.
Variables limits_to_propagate(const JobSpec& spec, const OwnOptions& own) {
  const std::optional<std::string> asked = own.value_of("propagate");
  const std::string named = lower(asked.value_or(""));
  Variables variables;
  for (const auto& [name, value] : spec.caller.limits) {
    const bool is_named = named.empty() || named == "all" || std::ranges::count(words(named, ","), name) > 0;
    if (is_named) variables["SLURM_RLIMIT_" + upper(name)] = fmt::format("{}{}", asked ? "U" : "", value);
  }
  return variables;
}

// The caller's variables go in a file, since in sbatch's own environment LD_PRELOAD would run code on this
// machine. With such a file, sbatch leaves out the variables in which it passes some options on to srun.
void add_callers_variables(SubmitCommand& submit, const JobSpec& spec, const OwnOptions& own,
                           const std::string& name) {
  constexpr auto passed_on = std::to_array<std::pair<const char*, const char*>>({
      {"acctg-freq", "SLURM_ACCTG_FREQ"},
      {"cpu-freq", "SLURM_CPU_FREQ_REQ"},
      {"dependency", "SLURM_JOB_DEPENDENCY"},
      {"hint", "SLURM_HINT"},
      {"profile", "SLURM_PROFILE"},
  });
  Strings& options = submit.command.arguments;
  Variables variables = limits_to_propagate(spec, own);
  if (!spec.submit_directory.empty()) options.emplace_back("--propagate=NONE");
  variables["SLURM_JOB_NAME"] = name;
  for (const auto& [option, variable] : passed_on) {
    if (const auto value = own.value_of(option)) variables[variable] = *value;
  }
  const std::string exported = own.value_of("export").value_or("ALL");
  if (!same_ignoring_case(exported, "all")) variables["SLURM_EXPORT_ENV"] = exported;
  // With these two words sbatch would pass over the file. Any list of variables has the same effect
  // otherwise.
  if (contains(Strings{"none", "nil"}, lower(exported)))
    add_option(options, "export", "SLURM_EXPORT_ENV=" + exported);
  options.emplace_back("--export-file=/dev/stdin");
  submit.setup.variables = std::move(variables);
}

ScriptPlan plan_for(const Job& job, const OwnOptions& own, const Placement& placement,
                    const SchedulerConfig& config) {
  const std::string open_mode = lower(own.value_of("open-mode").value_or("")).substr(0, 1);
  const bool site_appends = config.appends_to_logs && open_mode.empty() && !job.spec.output_pattern.empty();
  return {.variables = slurm_variables,
          .path = ScriptPath::for_submission(job, placement.subarray),
          .scheduler_opens_streams = can_scheduler_open_streams(job, placement.subarray),
          .appends_to_logs = job.spec.appends_output || site_appends,
          .is_warned_by_signal = own.has_any("signal"),
          .open_mode = open_mode};
}

}  // namespace

bool names_project_in_option(const JobSpec& spec) {
  return !spec.projects.empty() && OwnOptions(spec).value_of("account") == spec.projects.front();
}

SubmitCommand sbatch_for(const Job& job, const Placement& placement, const SchedulerConfig& config,
                         ProjectUse project_use) {
  const JobSpec& spec = job.spec;
  const OwnOptions own(spec);
  const ScriptPlan plan = plan_for(job, own, placement, config);
  SubmitCommand submit{.setup = {.script_folder = plan.path.folder,
                                 .script_link = plan.path.link,
                                 .files = {{plan.path.name, job_script(job, plan, placement)}},
                                 .directory = starting_folder(job, placement.subarray),
                                 .umask = spec.caller.umask,
                                 .is_from_caller = !spec.submit_directory.empty()}};
  if (!spec.submit_directory.empty()) submit.setup.directory = spec.submit_directory;
  submit.command.signs_of_waiting = signs_of_a_full_queue();

  // Our own resource limits are a daemon's, not the user's. The job's options may override these two options,
  // and no others.
  Strings& options = submit.command.arguments;
  options = {"--export=ALL", "--propagate=NONE"};
  options.insert(options.end(), own.first.begin(), own.first.end());
  // A plug-in's option that lacks a value would take the next option as its value, so the next is an option
  // that we can spare.
  options.insert(options.end(), {"--ignore-pbs", "--parsable", "--open-mode=append"});
  add_places(options, job, placement.subarray, plan);
  add_array(options, spec, placement.subarray);
  // Without --requeue the site's setting holds, and the claim keeps a command that has begun from running
  // again.
  if (spec.requeue && own.value_of("requeue").value_or("").empty()) options.emplace_back("--requeue");
  const std::string name = name_for_scheduler(spec.name, job.activity);
  add_option(options, "job-name", name);
  add_size(options, spec, own, placement.shape);
  add_memory(options, own, placement.shape);
  if (spec.wall_seconds && !own.has_any("time"))
    add_option(options, "time", whole_minutes(*spec.wall_seconds));
  if (project_use != ProjectUse::none && !spec.projects.empty() && !names_project_in_option(spec))
    add_option(options, name_of(project_use), spec.projects.front());
  add_choice_of_nodes(options, spec, own, placement);
  add_exclusions(submit, placement.excluded, own, plan.path);
  if (spec.has_caller_variables) add_callers_variables(submit, spec, own, name);
  options.insert(options.end(), own.later.begin(), own.later.end());
  options.insert(options.end(), {"--parsable", plan.path.whole()});
  return submit;
}

}  // namespace besd
