#include "service/formats/options/job_options.h"

#include <algorithm>
#include <utility>

namespace besd {

std::span<const JobOption> job_options() {
  using Job = JobOptions;
  constexpr unsigned passed = JobOption::is_passed_on;
  constexpr unsigned fit = JobOption::tells_fit;
  constexpr unsigned update = JobOption::can_be_updated;
  // clang-format off
  static constexpr auto table = std::to_array<JobOption>({
      {"--cpus", "cpus", "TotalCPUCount", "", &Job::cpus, fit,
       "N", "Processors in all (default 1). A script of one task gets them all for that task"},
      {"-N,--nodes", "nodes", "TotalResourceCount", "nodes", &Job::nodes, fit,
       "N", "Nodes to spread them over"},
      {"-n,--tasks,--ntasks", "tasks", "Tasks", "ntasks", &Job::tasks, passed | fit,
       "N", "Tasks in all, for srun or mpiexec to start"},
      {"--tasks-per-node,--ntasks-per-node", "tasksPerNode", "TasksPerNode", "ntasks-per-node", &Job::tasks_per_node, passed | fit,
       "N", "Tasks on each node"},
      {"-c,--cpus-per-task", "cpusPerTask", "ProcessorsPerTask", "cpus-per-task", &Job::cpus_per_task, passed | fit,
       "N", "Processors for each task"},
      {"--mem", "mem", "IndividualPhysicalMemory", "mem", &Job::memory, fit | update,
       "SIZE", "Memory on each node, such as 4G"},
      {"--mem-per-cpu", "memPerCpu", "MemoryPerProcessor", "mem-per-cpu", &Job::memory_per_cpu, passed | fit,
       "SIZE", "Memory for each processor, as sbatch spells it"},
      {"--gpu", "gpu", "", "gres", &Job::gpus, fit,
       "[MODEL:]N", "GPUs on each node"},
      {"-G,--gpus", "gpus", "TotalGpus", "gpus", &Job::gpus_in_all, passed | fit,
       "[MODEL:]N", "GPUs in all"},
      {"--resource", "resource", "Resource", "gres", &Job::resources, fit,
       "KIND:[MODEL:]N", "Any other counted resource"},
      {"--gres", "gres", "GenericResources", "gres", &Job::gres, passed | fit,
       "LIST", "Resources on each node, as sbatch spells them, such as gpu:a100:2"},
      {"--trait", "trait", "Trait", "constraint", &Job::traits, fit,
       "T", "A trait that each node must have"},
      {"--hosts", "hosts", "CandidateHosts", "nodelist", &Job::hosts, fit,
       "HOSTLIST", "Run only on these nodes"},
      {"-p,--partition", "partition", "Partition", "partition", &Job::partition, fit | update,
       "NAME[,NAME...]", "The Slurm partition, or several that will do"},
      {"-t,--time", "time", "WallTimeLimit", "time", &Job::time, fit | update,
       "TIME", "The wall-time limit, such as 90s, 2h or 1-00:00:00, where 30 means minutes"},
      {"--exclusive", "exclusive", "ExclusiveExecution", "exclusive", &Job::exclusive, fit,
       "", "Share no node with another job"},
      {"-q,--qos", "qos", "QualityOfService", "qos", &Job::qos, passed,
       "NAME", "The Slurm quality of service"},
      {"--reservation", "reservation", "Reservation", "reservation", &Job::reservation, passed,
       "NAME", "The Slurm reservation"},
      {"-M,--clusters", "clusters", "Clusters", "clusters", &Job::clusters, passed,
       "NAME", "The name of the service's own cluster"},
      {"-J,--name,--job-name", "name", "JobName", "job-name", &Job::name, update,
       "NAME", "The job's name"},
      {"--comment", "comment", "Comment", "comment", &Job::comment, passed,
       "TEXT", "The job's comment in Slurm"},
      {"--project", "project", "JobProject", "", &Job::project, 0,
       "NAME", "The job's project, which sbatch calls its account"},
      {"--account", "account", "UserName", "", &Job::account, 0,
       "NAME", "Which of your Unix accounts it runs as"},
      {"-D,--chdir", "chdir", "WorkingDirectory", "chdir", &Job::directory, 0,
       "DIR", "The working directory"},
      {"-o,--output", "output", "OutputPattern", "output", &Job::output, passed,
       "FILE", "The file for the job's output, such as %x-%j.out"},
      {"-e,--error", "error", "ErrorPattern", "error", &Job::error, passed,
       "FILE", "The file for the job's errors"},
      {"--env", "env", "Environment", "", &Job::variables, 0,
       "NAME[=VALUE]", "An environment variable"},
      {"--login", "login", "Login", "", &Job::login, 0,
       "", "Start in your login environment, as a script from elsewhere does"},
      {"--wrap", "wrap", "", "", &Job::wrapped_command, 0,
       "COMMAND", "A line for sh, in place of a script"},
      {"--requeue", "requeue", "Requeue", "requeue", &Job::requeue, 0,
       "", "Let it run again from its start if it is preempted or its node fails"},
      {"--retries", "retries", "Retries", "", &Job::retries, 0,
       "N", "Run it again up to N times after a node failure, or with twice the memory or time that ran out"},
      {"-a,--array", "array", "Array", "array", &Job::array, 0,
       "INDEXES", "Run it once for each, such as 1-500%20 or 0,4,8-20:2"},
      {"--after", "after", "DependsOn", "", &Job::after, 0,
       "ID,...", "Start when these have finished"},
      {"--after-any", "afterAny", "", "", &Job::after_any, 0,
       "ID,...", "Start when these have ended in any way"},
      {"-d,--dependency", "dependency", "SchedulerDependency", "dependency", &Job::dependency, passed,
       "TYPE:ID", "Slurm's own dependency, with Slurm's ids"},
      {"--in-from", "inFrom", "InputFrom", "", &Job::handovers, 0,
       "ID:PATH", "Take files from an earlier job, once it has finished"},
      {"-H,--hold", "hold", "Held", "hold", &Job::held, 0,
       "", "Do not start until it is released"},
      {"--notify", "notify", "Notify", "", &Job::notifies, 0,
       "", "Tell me when it has ended, if the site sends notices"},
      {"--sbatch", "sbatch", "SchedulerOption", "", &Job::sbatch_options, 0,
       "=OPTION", "Any other option of sbatch, such as --mail-type=END"},
  });
  // clang-format on
  return table;
}

bool JobOption::is_given_in(const JobOptions& options) const {
  static const JobOptions none;
  return std::visit([&](auto given) { return options.*given != none.*given; }, member);
}

const JobOption* option_of_element(std::string_view element) {
  const auto found = std::ranges::find(job_options(), element, &JobOption::element);
  return found != job_options().end() ? &*found : nullptr;
}

void unwrap(JobOptions& options) {
  if (options.wrapped_command.empty()) return;
  options.script = "#!/bin/sh\n" + std::exchange(options.wrapped_command, "") + "\n";
  options.command = {"wrap"};
}

}  // namespace besd
