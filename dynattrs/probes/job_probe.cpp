#include "dynattrs/probes/job_probe.h"

#include <algorithm>

#include "dynattrs/probes/sysfs.h"

namespace besd {

namespace {

using JobsByName = std::map<std::string, JobSample>;

JobSamples finish_round(JobsByName jobs, const Devices& devices, const GpuUsers& users,
                        SteadyTime& last_round) {
  const SteadyTime now = steady_now();
  JobSamples samples{.interval = std::chrono::ceil<Duration>(now - last_round),
                     .sees_gpu_users = credit_gpus(devices, users, jobs)};
  last_round = now;
  for (auto& entry : jobs) samples.jobs.push_back(std::move(entry.second));
  return samples;
}

// A site may give Slurm only some of the controllers.
void fill_from_trees(JobsByName& jobs, const JobsByName& from_trees) {
  for (const auto& [name, from_tree] : from_trees) {
    JobSample& job = jobs.try_emplace(name, from_tree).first->second;
    if (!job.memory_bytes) job.memory_bytes = from_tree.memory_bytes;
    if (job.processor_time) continue;
    job.processor_time = from_tree.processor_time;
    job.counts_from_start = from_tree.counts_from_start;
    job.counter_id = from_tree.counter_id;
  }
}

}  // namespace

JobsByName JobTrees::read(const ProcessTable& table, const std::vector<TreeTop>& tops) {
  decltype(trees_) trees;
  JobsByName jobs;
  jobs_by_process_.clear();
  for (const TreeTop& top : tops) {
    const auto process = table.processes().find(top.pid);
    if (process == table.processes().end()) continue;
    const std::pair key(top.pid, process->second.start_tick);
    trees.insert(trees_.extract(key));
    const TreeReading reading = trees[key].tree.read(table, top.pid);
    trees[key].job = top.job;
    for (const pid_t member : reading.members) jobs_by_process_[member] = top.job;

    // A job that was there before we were may have had steps that we never saw.
    JobSample first{
        .job = top.job, .processor_time = ProcessorTime{}, .counts_from_start = has_read_, .memory_bytes = 0};
    if (const auto before = jobs_.find(top.job); before != jobs_.end()) {
      first.processor_time = before->second.processor_time;
      first.counts_from_start = before->second.counts_from_start;
      first.counter_id = before->second.counter_id;
    }
    JobSample& job = jobs.try_emplace(top.job, first).first->second;
    job.processor_time = job.processor_time.value() + reading.new_time;
    if (reading.has_unread_memory) job.memory_bytes.reset();
    if (job.memory_bytes) *job.memory_bytes += reading.private_bytes + reading.shared_bytes;
    job.mapped_file_bytes = std::max(job.mapped_file_bytes, reading.mapped_file_bytes);
  }
  // The trees that are left have ended, and what they used since the last reading is lost.
  for (const auto& [key, ended] : trees_) {
    if (const auto job = jobs.find(ended.job); job != jobs.end()) ++job->second.counter_id;
  }
  trees_ = std::move(trees);
  jobs_ = jobs;
  has_read_ = true;
  return jobs;
}

std::string JobTrees::job_of(pid_t process) const {
  const auto found = jobs_by_process_.find(process);
  return found != jobs_by_process_.end() ? found->second : "";
}

std::optional<JobSamples> SlurmJobProbe::measure(const Devices& devices) {
  JobsByName jobs = cgroups_.read();
  const auto is_whole = [](const auto& entry) {
    return entry.second.processor_time && entry.second.memory_bytes;
  };
  if (jobs.empty() || !std::ranges::all_of(jobs, is_whole)) {
    table_.read();
    fill_from_trees(jobs, trees_.read(table_, find_step_daemons()));
  } else {
    trees_ = {};
  }
  const bool sees_slurm = !jobs.empty() || cgroups_.has_found_slurm() || sees_slurmd();
  const GpuUsers users{[this](pid_t process) { return job_of(process); },
                       [](const Device& /*gpu*/) { return std::string(); }};
  JobSamples samples = finish_round(std::move(jobs), devices, users, last_round_);
  if (!sees_slurm) return std::nullopt;
  return samples;
}

std::vector<TreeTop> SlurmJobProbe::find_step_daemons() {
  decltype(titles_) titles;
  std::map<pid_t, std::string> titled;
  for (const auto& [pid, process] : table_.processes()) {
    const bool is_slurms = process.name.starts_with("slurm");
    if (!is_slurms && !table_.has_children(pid)) continue;
    const std::pair key(pid, process.start_tick);
    const auto known = titles_.find(key);
    const std::string job = known != titles_.end() ? known->second : job_in_title(pid);
    // A step's daemon takes its title a moment after it starts.
    const bool may_yet_take_one = job.empty() && (process.name == "slurmd" || process.name == "slurmstepd");
    if (!may_yet_take_one) titles.emplace(key, job);
    if (!job.empty()) titled.emplace(pid, job);
  }
  titles_ = std::move(titles);

  std::vector<TreeTop> tops;
  for (const auto& [pid, job] : titled) {
    // A task bears its daemon's title until the task has started its program.
    if (!titled.contains(table_.processes().at(pid).parent)) tops.push_back({job, pid});
  }
  return tops;
}

// "slurmstepd: [17.batch]" gives "17". Anyone can choose a title, so only a process of Slurm's own account
// counts.
std::string SlurmJobProbe::job_in_title(pid_t pid) const {
  constexpr std::string_view opening = "slurmstepd: [";
  if (!is_of_slurms_account(pid)) return "";
  const std::string title = table_.file_of(pid, "cmdline");
  const size_t dot = title.find('.');
  if (!title.starts_with(opening) || dot == std::string::npos) return "";
  const std::string job = title.substr(opening.size(), dot - opening.size());
  return is_node_name(job) ? job : "";
}

bool SlurmJobProbe::is_of_slurms_account(pid_t pid) const {
  return counter_in(table_.file_of(pid, "status"), "Uid") == slurmd_uid_;
}

// With hidepid we see neither Slurm nor its jobs. Under another account, we would believe none of Slurm's
// steps.
bool SlurmJobProbe::sees_slurmd() const {
  return std::ranges::any_of(table_.processes(), [this](const auto& entry) {
    return entry.second.name == "slurmd" && is_of_slurms_account(entry.first);
  });
}

std::optional<std::string> SlurmJobProbe::job_of(pid_t process) const {
  std::string job = trees_.job_of(process);
  if (job.empty()) job = cgroups_.job_of(process);
  if (!job.empty()) return job;
  // A process that is not there has just ended, unless even the first process is hidden from us.
  const auto is_visible = [this](pid_t pid) {
    return std::filesystem::exists(root_ / "proc" / std::to_string(pid));
  };
  if (!is_visible(process) && !is_visible(1)) return std::nullopt;
  return "";
}

JobSamples LocalJobProbe::measure(const std::vector<ShepherdedJob>& jobs, const Devices& devices) {
  std::vector<TreeTop> tops;
  tops.reserve(jobs.size());
  for (const ShepherdedJob& job : jobs) tops.push_back(job.top);
  if (!jobs.empty()) table_.read();
  JobsByName samples = trees_.read(table_, tops);
  // A job that cannot be seen is listed with no figures, since the job is not idle.
  for (const TreeTop& top : tops) samples.try_emplace(top.job, JobSample{top.job});
  for (auto& entry : samples) entry.second.counts_from_start = true;

  const auto job_of_process = [&](pid_t process) -> std::optional<std::string> {
    if (!table_.processes().contains(process) && !table_.processes().contains(1)) return std::nullopt;
    return trees_.job_of(process);
  };
  const auto holder_of = [&](const Device& gpu) -> std::string {
    const auto is_it = [&](const Device& held) { return held.model == gpu.model && held.id == gpu.id; };
    const auto holds_it = [&](const ShepherdedJob& job) { return std::ranges::any_of(job.devices, is_it); };
    const auto holder = std::ranges::find_if(jobs, holds_it);
    return holder != jobs.end() ? holder->top.job : "";
  };
  return finish_round(std::move(samples), devices, {job_of_process, holder_of}, last_round_);
}

}  // namespace besd
