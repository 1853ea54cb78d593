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
  run_command({{"/bin/sh"},
               {"PATH=/usr/bin:/bin", "ID=7"},
               job_script(job, {"ID", "NODES", "RESTARTS", "NODE", "FROM", "ARRAY", "INDEX", "MODE"},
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
