#include "service/execution/slurm/slurm_driver.h"

#include <unistd.h>

#include "common/bytes.h"
#include "common/failure.h"
#include "dynattrs/model/hostlist.h"
#include "service/execution/batch/job_script.h"
#include "service/execution/slurm/slurm_output.h"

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
  if (!placement.excluded.empty()) add_option(options, "exclude", compress_hostlist(placement.excluded));
  if (!placement.node.empty()) add_option(options, "nodelist", placement.node);
}

bool mentions_any(std::string_view text, std::initializer_list<std::string_view> signs) {
  return std::ranges::any_of(signs, [&](std::string_view sign) { return contains(text, sign); });
}

}  // namespace

SlurmDriver::SlurmDriver(const SlurmSettings& settings)
    : programs_(settings.programs.empty() ? folder_of_sbatch() : settings.programs),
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

Query<SchedulerConfig> SlurmDriver::config() const {
  const Command settings = command("scontrol", {"show", "config"});
  const Command partitions = command("scontrol", {"--all", "--oneliner", "show", "partitions"});
  return {{settings, partitions},
          [](const Strings& outputs) { return parse_config(outputs.at(0), outputs.at(1)); }};
}

Query<std::vector<ListedJob>> SlurmDriver::jobs() const {
  const std::string separator = "|" + random_token().substr(0, 16);
  Command squeue = command("squeue", {"--noheader", "--all", "--array", "--states=all", "--sort=i"});
  // In the environment, since other users can read a command line.
  squeue.environment.push_back("SQUEUE_FORMAT2=" + squeue_format(separator));
  squeue.environment.emplace_back("SLURM_TIME_FORMAT=%s");
  const auto parse = [separator](const Strings& outputs) {
    std::vector<ListedJob> jobs;
    for (const SlurmJob& row : parse_squeue(outputs.at(0), separator)) jobs.push_back(row.listed());
    return jobs;
  };
  return {{squeue}, parse};
}

// sinfo takes nine times as long for the same nodes, and knows neither architecture nor system.
Query<std::vector<ListedNode>> SlurmDriver::nodes() const {
  return {{command("scontrol", {"--all", "--details", "--oneliner", "show", "nodes"})},
          [](const Strings& outputs) { return parse_nodes(outputs.at(0), current_time()); }};
}

Command SlurmDriver::submit(const Job& job, const Placement& placement) const {
  const JobSpec& spec = job.spec;
  Strings options{"--parsable", "--no-requeue", "--ignore-pbs", "--export=ALL", "--output=/dev/null"};
  // Our own resource limits are a daemon's, not the user's.
  options.emplace_back("--propagate=NONE");
  add_option(options, "comment", job.token);
  add_option(options, "chdir", job.folder());
  add_option(options, "job-name",
             spec.name.empty() ? fmt::format("bes-{}", job.activity.id) : printable(spec.name));
  add_size(options, spec.needs, placement.shape);
  if (spec.wall_seconds) add_option(options, "time", (*spec.wall_seconds + 59) / 60);
  if (!spec.needs.partition.empty()) add_option(options, "partition", spec.needs.partition);
  if (project_ != ProjectUse::none && !spec.projects.empty())
    add_option(options, name_of(project_), spec.projects.front());
  add_choice_of_nodes(options, placement);

  Command sbatch = command("sbatch", std::move(options));
  sbatch.input = job_script(job, {.job_id = "SLURM_JOB_ID", .node_list = "SLURM_JOB_NODELIST"});
  return sbatch;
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

ErrorClass SlurmDriver::classify(std::string_view errors) const {
  const std::string text = lower(errors);
  if (mentions_any(text, {"(connect failure)", "standby mode"})) return ErrorClass::later;
  // In each of these, the request may have arrived and only its answer be lost.
  if (mentions_any(text, {"unable to contact", "timed out", "connection", "communication", "socket",
                          "zero bytes", "munge", "authentication"}))
    return ErrorClass::unclear;
  if (contains(text, "temporarily")) return ErrorClass::later;
  return ErrorClass::refused;
}

}  // namespace besd
