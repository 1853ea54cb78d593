// These run the real script, with a real shell.
#include "service/execution/batch/job_script.h"

#include "common/process.h"
#include "tests/unit/support/unit.h"

namespace {

// The job's notes after one run on this machine.
ScriptNotes run_checked(const Requirements& needs) {
  const TemporaryFolder top;
  const Job job{.activity = {.id = 1},
                .token = "t",
                .jobs_folder = top.path(),
                .spec = {.executable = "true", .needs = needs}};
  make_folder(Path(job.folder()) / "files");
  run_command(
      {{"/bin/sh"},
       {"PATH=/usr/bin:/bin", "ID=7"},
       job_script(job, {"ID", "NODES", "RESTARTS", "NODE", "FROM", "ARRAY", "INDEX", "MODE", "step_", "srun"},
                  {.may_be_any_kind = true})});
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

TEST(what_a_jobs_cgroup_counted_outranks_what_its_shell_did) {
  const auto end_with = [](const std::string& counters) {
    const std::string notes = "start 1000 7\n0m0.0s 0m0.0s\n0m1.0s 0m0.0s\n" + counters + "exit 0 9000\n";
    return read_script_notes(notes, {}, current_time(), "Fake").end.value();
  };
  CHECK(end_with("").usage.user_time == 1s && !end_with("").counts_all_steps);
  for (const char* counters :
       {"counter cpu.stat usage_usec 9000000 user_usec 7000000 system_usec 2000000\ncounter memory.peak "
        "4096\n",
        "counter cpu.stat nr_periods 0\ncounter cpuacct.usage 9000000000\n"
        "counter cpuacct.stat user 700 system 200\ncounter memory.max_usage_in_bytes 4096\n"}) {
    const Event end = end_with(counters);
    CHECK(end.usage.user_time == 7s && end.usage.system_time == 2s && end.counts_all_steps);
    CHECK(end.usage.peak_memory_with_cache_bytes == 4096 && !end.usage.peak_memory_bytes);
  }
}
