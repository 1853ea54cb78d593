// Each way in which measuring a job is known to go wrong, on made-up /proc and /sys trees.
#include "dynattrs/probes/job_probe.h"

#include <fmt/format.h>
#include <unistd.h>

#include "dynattrs/probes/gpu.h"
#include "dynattrs/report/report.h"
#include "tests/unit/support/unit.h"

namespace {

constexpr Count mebibyte = 1 << 20;
constexpr uid_t slurms_uid = 0;
constexpr uid_t users_uid = 1000;
constexpr const char* version_2_home = "system.slice/slurmstepd.scope/";

struct MadeUpProcess {
  pid_t pid = 0;
  pid_t parent = 1;
  Count own_seconds = 0;
  Count reaped_seconds = 0;
  Count private_mebibytes = 0;
  Count start_tick = 5;
  std::string title = "program";
  uid_t uid = users_uid;
};

struct ComputeNode : TemporaryFolder {
  ComputeNode() {
    run({.pid = 1, .parent = 0, .title = "init", .uid = 0});
    run({.pid = 2, .title = "slurmd", .uid = slurms_uid});
  }

  void run(const MadeUpProcess& process) const {
    const Path folder = Path("proc") / std::to_string(process.pid);
    const Count ticks = sysconf(_SC_CLK_TCK);
    write(folder / "stat",
          fmt::format("{} ({}) S {} 0 0 0 0 0 0 0 0 0 {} 0 {} 0 20 0 1 0 {} 0 0 0\n", process.pid,
                      process.title.substr(0, 10), process.parent, process.own_seconds * ticks,
                      process.reaped_seconds * ticks, process.start_tick));
    write(folder / "status", fmt::format("Uid:\t{0}\t{0}\t{0}\t{0}\nRssAnon:\t{1} kB\nRssFile:\t900000 kB\n",
                                         process.uid, process.private_mebibytes * 1024));
    write(folder / "cmdline", process.title);
  }
  void run_step(pid_t pid, const std::string& step, Count reaped_seconds = 0) const {
    run({.pid = pid,
         .reaped_seconds = reaped_seconds,
         .title = "slurmstepd: [" + step + "]",
         .uid = slurms_uid});
  }
  void end(pid_t pid) const { std::filesystem::remove_all(path() / "proc" / std::to_string(pid)); }

  // With 900 MiB of file cache, which must never show.
  void add_group(const std::string& group, Count seconds, Count mebibytes) const {
    const Path folder = Path("sys/fs/cgroup") / group;
    write(folder / "cpu.stat",
          fmt::format("usage_usec {}000000\nuser_usec 1\nsystem_usec 1000000\n", seconds));
    write(folder / "memory.stat",
          fmt::format("anon {}\nfile {}\nshmem {}\n", (mebibytes - 1) * mebibyte, 900 * mebibyte, mebibyte));
  }
  void run_in_job(pid_t pid, const std::string& job, const std::string& environment = "") const {
    add_group(version_2_home + job, 1, 1);
    run({.pid = pid});
    const Path folder = Path("proc") / std::to_string(pid);
    write(folder / "cgroup", fmt::format("0::/{}{}/step_0/user/task_0\n", version_2_home, job));
    write(folder / "environ", environment);
  }

  std::optional<JobSamples> measure(const Devices& devices = {}) { return probe.measure(devices); }
  // "JOB=SECONDS/MEBIBYTES" for each job.
  std::string use() {
    const JobSamples round = measure().value();
    Strings jobs;
    for (const JobSample& job : round.jobs) {
      jobs.push_back(fmt::format("{}={}/{}", job.job, in_seconds(job.processor_time.value().total()),
                                 job.memory_bytes.value() / mebibyte));
    }
    return join(jobs, " ");
  }
  // "JOB=USED/MEASURED/BUSY" for each job.
  std::string gpu_use(const Devices& devices) {
    const JobSamples round = measure(devices).value();
    Strings jobs;
    for (const JobSample& job : round.jobs)
      jobs.push_back(fmt::format("{}={}/{}/{}", job.job, job.gpus.used, job.gpus.measured, job.gpus.busy));
    return join(jobs, " ");
  }

  SlurmJobProbe probe{path(), "n1", slurms_uid};
};

Devices two_gpus(std::string_view first_percent, std::string_view second_percent,
                 std::string_view processes) {
  Devices devices =
      parse_nvidia_smi("GPU 0: Tesla T4 (UUID: GPU-a)\nGPU 1: Tesla T4 (UUID: GPU-b)\n",
                       fmt::format("GPU-a, 15360, 100, {}, [N/A]\nGPU-b, 15360, 100, {}, [N/A]\n",
                                   first_percent, second_percent));
  add_nvidia_processes(processes, devices);
  return devices;
}

}  // namespace

TEST(a_reaped_childs_time_counts_once) {
  ComputeNode node;
  node.run_step(10, "7.batch");
  node.run({.pid = 11, .parent = 10, .own_seconds = 1});
  node.run({.pid = 12, .parent = 11, .own_seconds = 2600, .private_mebibytes = 200});
  CHECK_TEXT(node.use(), "7=2601/200");
  node.end(12);
  node.run({.pid = 11, .parent = 10, .own_seconds = 1, .reaped_seconds = 2605});
  CHECK_TEXT(node.use(), "7=2606/0");
  node.end(11);
  node.run_step(10, "7.batch", 2606);
  CHECK_TEXT(node.use(), "7=2606/0");
}

TEST(a_child_that_is_reaped_between_two_readings_of_one_round_counts_once) {
  ComputeNode node;
  node.run_step(10, "7.batch");
  node.run({.pid = 11, .parent = 10, .own_seconds = 50});
  CHECK_TEXT(node.use(), "7=50/0");
  node.end(11);
  CHECK_TEXT(node.use(), "7=50/0");
  node.run_step(10, "7.batch", 52);
  CHECK_TEXT(node.use(), "7=52/0");
}

TEST(a_process_id_that_is_given_out_again_is_a_new_process) {
  ComputeNode node;
  node.run_step(10, "7.batch");
  node.run({.pid = 11, .parent = 10, .own_seconds = 50});
  node.use();
  node.run({.pid = 11, .parent = 10, .own_seconds = 3, .start_tick = 99});
  CHECK_TEXT(node.use(), "7=53/0");
}

TEST(all_steps_of_a_job_add_up_and_an_ended_one_stays_counted) {
  ComputeNode node;
  node.run_step(10, "7.batch");
  node.run_step(20, "7.0 stepmgr");
  node.run({.pid = 11, .parent = 10, .own_seconds = 1, .private_mebibytes = 5});
  node.run({.pid = 21, .parent = 20, .own_seconds = 30, .private_mebibytes = 200});
  node.run({.pid = 22, .parent = 20, .own_seconds = 30, .private_mebibytes = 200});
  CHECK_TEXT(node.use(), "7=61/405");
  for (const pid_t pid : {20, 21, 22}) node.end(pid);
  CHECK_TEXT(node.use(), "7=61/5");
}

TEST(only_slurms_own_account_can_name_a_job) {
  ComputeNode node;
  node.run({.pid = 10, .title = "slurmstepd: [7.batch]"});
  node.run({.pid = 11, .parent = 10, .own_seconds = 99});
  node.add_group("user.slice/user-1000.slice/slurmstepd.scope/job_7", 99, 99);
  CHECK_TEXT(node.use(), "");
}

TEST(a_node_that_shows_no_trace_of_slurm_says_nothing_of_jobs) {
  ComputeNode node;
  CHECK(node.measure().value().jobs.empty());
  node.end(2);
  CHECK(!node.measure());
  node.run({.pid = 2, .title = "slurmd"});
  CHECK(!node.measure());
}

TEST(version_2_jobs_are_found_under_every_name_and_levels_are_not_added) {
  for (const std::string home : {version_2_home, "other.slice/slurmstepd.scope/",
                                 "kubepods.slice/pod1/c1/system.slice/slurmstepd.scope/"}) {
    ComputeNode node;
    node.add_group(home + "job_7", 40, 300);
    node.add_group(home + "job_7/step_batch", 10, 100);
    node.add_group(home + "sEKNKTV3WPV500", 5, 20);
    node.add_group(home + "system", 99, 99);
    CHECK_TEXT(node.use(), "7=40/300 sEKNKTV3WPV500=5/20");
  }
}

TEST(a_nodes_name_in_the_path_hides_no_job) {
  ComputeNode ours;
  ours.add_group("system.slice/n1_slurmstepd.scope/job_7", 40, 300);
  ours.add_group("system.slice/n2_slurmstepd.scope/job_8", 9, 9);
  CHECK_TEXT(ours.use(), "7=40/300");
  ComputeNode named_otherwise;
  named_otherwise.add_group("system.slice/n1.cluster_slurmstepd.scope/job_7", 40, 300);
  CHECK_TEXT(named_otherwise.use(), "7=40/300");
}

TEST(version_1_jobs_are_read_from_both_hierarchies) {
  for (const char* home : {"slurm", "slurm_n1"}) {
    ComputeNode node;
    const Path job = Path(home) / "uid_1000/job_7";
    node.write("sys/fs/cgroup/cpu,cpuacct" / job / "cpuacct.usage", "40000000000\n");
    node.write("sys/fs/cgroup/memory" / job / "memory.stat",
               "rss 0\ntotal_cache 999999999\ntotal_rss_huge 5\ntotal_rss 209715200\ntotal_shmem 1048576\n");
    CHECK_TEXT(node.use(), "7=40/201");
  }
}

TEST(a_missing_memory_controller_is_made_up_from_processes_or_stays_unknown) {
  ComputeNode node;
  node.write(Path("sys/fs/cgroup") / version_2_home / "job_7/cpu.stat", "usage_usec 40000000\n");
  CHECK(!node.measure().value().jobs.at(0).memory_bytes);
  node.run_step(10, "7.batch");
  node.run({.pid = 11, .parent = 10, .own_seconds = 1, .private_mebibytes = 200});
  CHECK_TEXT(node.use(), "7=40/200");
}

TEST(on_a_shared_node_each_job_has_only_its_own_memory) {
  ComputeNode node;
  node.write("proc/meminfo", "MemTotal: 67108864 kB\nMemAvailable: 1024 kB\n");
  node.add_group(std::string(version_2_home) + "job_7", 1, 30);
  node.add_group(std::string(version_2_home) + "job_8", 1, 60000);
  CHECK_TEXT(node.use(), "7=1/30 8=1/60000");
}

TEST(a_gpu_goes_to_the_job_whose_process_is_on_it_whatever_its_variables_say) {
  using namespace std::string_literals;
  for (const std::string& environment :
       {"CUDA_VISIBLE_DEVICES=0\0"s, "SLURM_JOB_GPUS=0,1\0SLURM_STEP_GPUS=0\0"s,
        "CUDA_VISIBLE_DEVICES=GPU-a\0"s, ""s}) {
    ComputeNode node;
    node.run_in_job(11, "job_7", environment);
    node.run_in_job(12, "job_8", environment);
    CHECK_TEXT(node.gpu_use(two_gpus("10", "90", "GPU-a, 11, 500\nGPU-b, 12, 700\n")), "7=1/1/0.1 8=1/1/0.9");
  }
}

TEST(hidepid_costs_a_job_with_a_cgroup_nothing) {
  ComputeNode node;
  node.run_in_job(11, "job_7");
  node.write("sys/fs/cgroup/system.slice/slurmstepd.scope/job_7/step_0/user/task_0/cgroup.procs", "10\n11\n");
  for (const pid_t hidden : {1, 2, 11}) node.end(hidden);
  CHECK_TEXT(node.gpu_use(two_gpus("10", "0", "GPU-a, 11, 500\n")), "7=1/1/0.1");
}

TEST(a_nonsense_gpu_percentage_is_unknown) {
  for (const char* percent : {"4294967295", "101", "-1", "nan", "[N/A]"}) {
    ComputeNode node;
    node.run_in_job(11, "job_7");
    CHECK_TEXT(node.gpu_use(two_gpus(percent, "0", "GPU-a, 11, 500\n")), "7=1/0/0");
  }
}

TEST(a_shared_gpu_is_credited_to_no_one) {
  ComputeNode node;
  node.run_in_job(11, "job_7");
  node.run_in_job(12, "job_8");
  node.run({.pid = 13});
  CHECK_TEXT(node.gpu_use(two_gpus("80", "0", "GPU-a, 11, 1\nGPU-a, 12, 1\n")), "7=1/0/0 8=1/0/0");
  CHECK_TEXT(node.gpu_use(two_gpus("80", "0", "GPU-a, 11, 1\nGPU-a, 13, 1\n")), "7=1/0/0 8=0/0/0");
}

TEST(a_gpu_is_known_to_be_idle_only_if_all_users_can_be_seen) {
  ComputeNode node;
  node.run_in_job(11, "job_7");
  CHECK(node.measure(two_gpus("0", "0", "")).value().sees_gpu_users);
  CHECK(!node.measure(two_gpus("80", "0", "GPU-a, [Insufficient Permissions], 1\n")).value().sees_gpu_users);
  CHECK(!node.measure(two_gpus("97", "0", "GPU-a, 999, 1\n")).value().sees_gpu_users);
  CHECK(!node.measure(two_gpus("97", "0", "")).value().sees_gpu_users);
  CHECK(!node.measure({}).value().sees_gpu_users);
}

TEST(mig_slices_are_neither_idle_nor_busy) {
  ComputeNode node;
  node.run_in_job(11, "job_7");
  Devices slices =
      parse_nvidia_smi("GPU 0: NVIDIA A100 (UUID: GPU-a)\n  MIG 3g.20gb     Device  0: (UUID: MIG-1)\n",
                       "GPU-a, 40960, 1, [N/A], Enabled\n");
  add_nvidia_processes("GPU-a, 11, 500\n", slices);
  const JobSamples round = node.measure(slices).value();
  CHECK(!round.sees_gpu_users && round.jobs.at(0).gpus.measured == 0);
}

TEST(a_report_of_jobs_reads_back_as_it_was_written) {
  ComputeNode node;
  node.run_in_job(11, "job_7");
  const std::string text = write_report({.jobs = node.measure(two_gpus("35", "0", "GPU-a, 11, 500\n"))});
  CHECK_HAS(text, "\"gpus_busy\":0.35");
  CHECK_HAS(text, "\"gpu_memory_bytes\":524288000");
  CHECK_TEXT(write_report(read_report(text)), text);
}
