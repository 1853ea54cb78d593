#include "service/execution/slurm/slurm_driver.h"

#include <unistd.h>

#include "common/bytes.h"
#include "common/failure.h"
#include "dynattrs/model/hostlist.h"
#include "service/execution/batch/job_script.h"
#include "service/execution/slurm/slurm_output.h"
#include "service/model/activity/job_folder.h"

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

void add_size(Strings& options, const Requirements& needs, const Shape& shape) {
  const auto tasks_on = [&](Count processors) {
    return std::max<Count>(1, processors / needs.processors_per_task);
  };
  add_option(options, "ntasks", tasks_on(shape.processors));
  if (needs.processors_per_task > 1) add_option(options, "cpus-per-task", needs.processors_per_task);
  if (shape.nodes) add_option(options, "nodes", *shape.nodes);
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
void add_exclusions(SubmitCommand& submit, const Strings& nodes, const Path& folder) {
  constexpr size_t longest_argument = 64 << 10;
  constexpr const char* file_name = "excluded-nodes";
  if (nodes.empty()) return;
  std::string value = compress_hostlist(nodes, Brackets::only_at_the_end);
  if (value.size() > longest_argument) {
    // sbatch sizes its buffer by the lines, and leaves no room for commas that they do not have.
    submit.files[file_name] = join(nodes, ",\n") + ",\n";
    value = folder / file_name;
  }
  add_option(submit.command.arguments, "exclude", value);
}

std::string unguessable_separator() { return "|" + random_token().substr(0, 16); }

}  // namespace

SlurmDriver::SlurmDriver(const SlurmSettings& settings)
    : programs_(settings.programs.empty() ? folder_of_sbatch() : settings.programs),
      has_srun_(access((programs_ / "srun").c_str(), X_OK) == 0),
      project_(settings.project) {
  // sbatch passes this on to the job, which finds srun through it.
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

Query<std::vector<ListedJob>> SlurmDriver::jobs() const {
  const std::string separator = unguessable_separator();
  Command squeue = query_command("squeue", {"--noheader", "--all", "--array", "--states=all", "--sort=i"});
  // In the environment, since other users can read a command line.
  squeue.environment.push_back("SQUEUE_FORMAT2=" + squeue_format(separator));
  return {squeue, [separator](const std::string& output) { return parse_squeue(output, separator); }};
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
  constexpr ScriptVariables variables{
      .job_id = "SLURM_JOB_ID", .node_list = "SLURM_JOB_NODELIST", .restart_count = "SLURM_RESTART_COUNT"};
  const Strings& launcher = job.spec.parallel_launcher;
  if (!has_srun_ || launcher.empty() || launcher.front() != "srun")
    return job_script(job, variables, placement.may_be_any_kind);
  // Another installation's srun may come first on the job's path.
  Job with_our_srun = job;
  with_our_srun.spec.parallel_launcher.front() = programs_ / "srun";
  return job_script(with_our_srun, variables, placement.may_be_any_kind);
}

SubmitCommand SlurmDriver::submit(const Job& job, const Placement& placement) const {
  const JobSpec& spec = job.spec;
  Strings options{"--parsable", "--ignore-pbs", "--export=ALL", "--open-mode=append"};
  // Only Slurm's own messages go there. The script gives the program its streams.
  add_option(options, "output",
             replace_all(JobFolder(job.folder(), spec).scheduler_messages().native(), "%", "%%"));
  // Otherwise the site's setting holds, and the claim keeps a job that has begun from running again.
  if (spec.requeue) options.emplace_back("--requeue");
  // Our own resource limits are a daemon's, not the user's.
  options.emplace_back("--propagate=NONE");
  add_option(options, "comment", job.token);
  add_option(options, "chdir", job.folder());
  add_option(options, "job-name",
             spec.name.empty() ? fmt::format("bes-{}", job.activity.id) : printable(spec.name));
  add_size(options, spec.needs, placement.shape);
  if (spec.wall_seconds) add_option(options, "time", (*spec.wall_seconds + 59) / 60);
  if (!spec.needs.partition.empty()) add_option(options, "partition", join(spec.needs.partitions(), ","));
  if (project_ != ProjectUse::none && !spec.projects.empty())
    add_option(options, name_of(project_), spec.projects.front());
  add_choice_of_nodes(options, placement);

  SubmitCommand submit{command("sbatch", std::move(options))};
  add_exclusions(submit, placement.excluded, job.folder());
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

Command SlurmDriver::release(const std::string& id) const { return command("scontrol", {"release", id}); }

Command SlurmDriver::unpin(const std::string& id) const {
  return command("scontrol", {"update", "JobId=" + id, "ReqNodeList="});
}

Strings SlurmDriver::ignored_in(const JobSpec& spec, const SchedulerConfig* config) const {
  Strings ignored;
  for (size_t i = 0; i < spec.projects.size(); ++i) {
    std::string why;
    if (i > 0) why = "Slurm takes one project for each job";
    if (project_ == ProjectUse::none) why = "the site has not set backend.project";
    if (project_ == ProjectUse::wckey && config != nullptr && config->keeps_books && !config->keeps_work_keys)
      why = "the site has not set TrackWCKey";
    if (why.empty()) continue;
    ignored.push_back(
        fmt::format("JobProject: {} is kept for filters, but will not reach Slurm's books, since {}",
                    in_quotes(spec.projects[i]), why));
  }
  return ignored;
}

CommandError SlurmDriver::classify(std::string_view errors) const { return classify_slurm_error(errors); }

std::optional<Ending> SlurmDriver::cause_in(std::string_view messages, const std::string& id) const {
  return cause_in_slurm_messages(messages, id);
}

}  // namespace besd
