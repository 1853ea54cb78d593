// These run the real script, with a real shell.
#include "service/execution/batch/job_script.h"

#include "common/process.h"
#include "tests/unit/support/unit.h"

namespace {

// The job's notes after one run on this machine. `root` is where it finds its cgroups.
ScriptNotes run_checked(const Requirements& needs, const std::string& root = "") {
  const TemporaryFolder top;
  const Job job{.activity = {.id = 1},
                .tag = "t",
                .jobs_folder = top.path(),
                .spec = {.executable = "true", .needs = needs}};
  make_folder(Path(job.folder()) / "files");
  const ScriptPlan plan{
      {"ID", "NODES", "RESTARTS", "NODE", "FROM", "ARRAY", "INDEX", "MODE", "step_", "srun"}};
  std::string script = job_script(job, plan, {.may_be_any_kind = true});
  for (const char* path : {"/proc/self/cgroup", "/sys/fs/cgroup"})
    script = replace_all(script, path, root + path);
  run_command({{"/bin/sh"}, {"PATH=/usr/bin:/bin", "ID=7"}, script});
  return read_script_notes(read_file(Path(job.folder()) / "claim/notes"), job.spec, current_time(), "Fake");
}

}  // namespace

TEST(a_node_of_unknown_kind_runs_the_job_only_if_it_suits) {
  const std::string machine(trim(run_command({{"uname", "-m"}}).output));
  const std::string kernel = kernel_series(trim(run_command({{"uname", "-r"}}).output));
  const ScriptNotes suited =
      run_checked({.os = "LINUX", .os_version = kernel, .architecture = jsdl_architecture(machine)});
  CHECK(suited.copy_id == "7" && suited.end.value().ending.exit_code == 0);
  CHECK_HAS(run_checked({.architecture = "parisc"}).end.value().ending.failure.text,
            "whose architecture is " + machine);
  CHECK_HAS(run_checked({.os = "AIX"}).end.value().ending.failure.text, "whose system is linux");
  CHECK_HAS(run_checked({.os_version = "1.0"}).end.value().ending.failure.text, "whose kernel is");
}

TEST(a_script_notes_what_its_jobs_cgroup_counted_in_either_version) {
  const TemporaryFolder two;
  two.write("proc/self/cgroup", "0::/slurmstepd.scope/job_7/step_batch/user/task_0\n");
  two.write("sys/fs/cgroup/slurmstepd.scope/job_7/cpu.stat", "usage_usec 9000000\nsystem_usec 2000000\n");
  two.write("sys/fs/cgroup/slurmstepd.scope/job_7/memory.peak", "4096\n");
  const TemporaryFolder one;
  one.write("proc/self/cgroup",
            "5:pids:/other\n4:memory:/job_7/step_batch\n2:cpu,cpuacct:/job_7/step_batch\n");
  one.write("sys/fs/cgroup/cpu,cpuacct/job_7/cpu.stat", "nr_periods 0\n");
  one.write("sys/fs/cgroup/cpu,cpuacct/job_7/cpuacct.usage", "9000000000\n");
  one.write("sys/fs/cgroup/cpu,cpuacct/job_7/cpuacct.stat", "user 700\nsystem 200\n");
  one.write("sys/fs/cgroup/memory/job_7/memory.max_usage_in_bytes", "4096\n");
  for (const Path& root : {two.path(), one.path()}) {
    const Usage usage = run_checked({}, root).end.value().usage;
    CHECK(usage.user_time == 7s && usage.system_time == 2s);
    CHECK(usage.peak_memory_with_cache_bytes == 4096 && !usage.peak_memory_bytes);
  }
}

TEST(a_scripts_path_tells_whose_copy_a_row_is) {
  const std::string tag(32, 'a');
  Job job{.activity = {.id = 5}, .tag = tag, .jobs_folder = "/my-jobs", .spec = {.script_name = "a-b.sh"}};
  const std::string path = ScriptPath::for_submission(job, {}).whole();
  CHECK_TEXT(tag_in_row(path + " --its-argument", "/home/ann", std::nullopt), tag);
  CHECK_TEXT(tag_in_row("sbatch --chdir=/a-b " + path, "/home/ann", std::nullopt), tag);
  CHECK_TEXT(tag_in_row("(null)", job.folder(), std::nullopt), tag);
  CHECK_TEXT(tag_in_row(job.folder() + "/script", job.folder() + "/files", std::nullopt), "");

  job.activity = {.id = 6, .parent = 5, .array_index = 2003};
  job.tag = element_tag(tag, 2003);
  CHECK_TEXT(tag_in_row(ScriptPath::for_submission(job, {}).whole().native(), "/", std::nullopt), job.tag);
  CHECK_TEXT(tag_in_row(ScriptPath::for_submission(job, {{{2003, 6}}, 2000}).whole().native(), "/", 3),
             job.tag);
}
