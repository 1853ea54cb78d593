"""What a researcher brings from sbatch, on real Slurm: the page about it, directives, and a Snakemake workflow."""
import os
import re
import signal
import subprocess
from pathlib import Path

from support.service import BIN, ME, needs_accounts, run
from support.slurm import SlurmTest, in_slurm, sbatch
from support.soap import ROOT, until
from support.work import WorkTest


class FromSbatch(WorkTest, SlurmTest):
    def environment(self):
        return {**os.environ, "PATH": f"{BIN}:{os.environ['PATH']}", "BES_CONFIG": str(self.service.state / "client.toml")}

    def test_the_page_as_written(self):
        commands = "".join(re.findall(r"(?s)```sh\n(.*?)```", (ROOT / "docs/from-sbatch.md").read_text()))
        output = run("bash", "-eu", "-c", commands, cwd=self.here, env=self.environment()).stdout
        for line in ("count has 2 processors", "3 words", "the fifth square is 25", "the sum is 100", "4 ranks answered",
                     "final has run"):
            self.assertIn(line, output.splitlines())

    def test_a_script_gets_what_sbatch_gives_it(self):
        own = r"JOB_?ID|TASK_PID|SUBMIT_HOST|UMASK|PRIO_PROCESS|EXPORT_ENV|RLIMIT|GET_USER_ENV|JOB_(START|END)_TIME|SLUID"
        for directives in (
            "",
            "-n 3 -c 2 --mem-per-cpu=100",
            "-N 2 --ntasks-per-node=2 -x small",
            "-w gpub --gres=gpu:t4:2 --mem 1G",
        ):
            self.file("job.sh", f"#!/bin/sh\n#SBATCH {directives}\nenv | grep -E '^(SLURM|CUDA)' | grep -vE '{own}' | sort\n")
            run("sbatch", "--wait", "-o", "direct", "job.sh", cwd=self.here)
            self.assertEqual(self.bes("run", "--chdir", self.here, "job.sh").stdout, (self.here / "direct").read_text())

    def test_site_options_and_other_directives_reach_slurm(self):
        reservation = ("ReservationName=ours", "StartTime=now", "Duration=10", "Nodes=big", f"Users={ME}")
        run("scontrol", "create", "reservation", *reservation)
        self.addCleanup(run, "scontrol", "delete", reservation[0], check=False)
        earlier = sbatch("--hold", "--wrap=true")
        self.file("job.sh", f"#!/bin/sh\n#SBATCH --dependency=afterok:{earlier} --nice=7 --reservation=none\ntrue\n")
        id = self.submit("--reservation", "ours", "--tasks", 3, "--cpus-per-task", 2, "--sbatch=--time-min=1", "job.sh")
        self.await_reason(id, "Dependency")
        local_id = self.local_id(id)
        self.assertEqual([in_slurm(local_id, field) for field in ("Reservation", "Nice", "NumCPUs")], ["ours", "7", "6"])
        self.assertEqual([one["id"] for one in self.jobs("--local-id", local_id)], [id])
        self.assertRegex(self.bes("status", id).stdout, rf"(?s)SLURM.* {local_id} ")
        run("scontrol", "release", earlier)
        self.bes("wait", id)

    def test_an_option_that_sbatch_refuses_fails_the_job_at_once(self):
        for option in ("--no-such-option=1", "--time=soon", "--nodes=3-1", "--hint=x", "--propagate=x", "--dependency=x"):
            self.assertRefused("sbatch", "run", f"--sbatch={option}", "--", "true")

    def test_a_signal_for_the_script_reaches_it(self):
        self.file("job.sh", "#!/bin/sh\n#SBATCH --signal=B:USR1@60\ntrap 'echo saved; exit' USR1\necho ready\nsleep 600 & wait\n")
        id = self.submit("job.sh")
        until(lambda: self.admin.read(id))
        run("scancel", "--batch", "--signal=USR1", self.local_id(id))
        self.admin.wait(id)
        self.assertEqual(self.admin.read(id), b"ready\nsaved\n")

    def snakemake(self, rules):
        self.file("Snakefile", rules)
        # With CI set, it asks for states every second instead of every ten.
        environment = {**self.environment(), "CI": "true", "HOME": str(self.here)}
        command = ("snakemake", "--profile", ROOT / "packaging/snakemake")
        return self.background(
            *command, cwd=self.here, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        )

    def test_a_snakemake_workflow(self):
        workflow = self.snakemake(
            """
rule total:
    input: expand("part-{n}", n=[1, 2])
    output: "total"
    shell: "cat {input} >{output}"
rule part:
    output: "part-{n}"
    threads: 2
    resources: mem_mb=300, runtime=5
    shell: "echo {wildcards.n} $SLURM_CPUS_PER_TASK $SLURM_MEM_PER_NODE $BES_CONFIG >{output}"
"""
        )
        self.assertEqual(workflow.wait(120), 0, workflow.stderr.read())
        variable = self.environment()["BES_CONFIG"]
        self.assertEqual((self.here / "total").read_text(), f"1 2 300 {variable}\n2 2 300 {variable}\n")
        self.assertEqual([one["name"] for one in self.jobs()], ["part", "part", "total"])

    def test_snakemake_hears_of_a_cancel_and_cancels_in_turn(self):
        workflow = self.snakemake('rule all:\n    input: "a", "b"\nrule slow:\n    output: "{name}"\n    shell: "sleep 600"\n')
        first, second = until(lambda: len(ids := self.admin.ids("<af:Owner/>")) == 2 and ids)
        self.bes("cancel", first)
        self.assertTrue(any("Error in rule slow" in line for line in workflow.stderr))
        workflow.send_signal(signal.SIGINT)
        self.assertEqual(self.admin.wait(second)[0], "Cancelled")

        status = (ROOT / "packaging/snakemake/bes-status", second)
        self.assertEqual(run(status[0], 9999, env=self.environment()).stdout, "failed\n")
        self.service.stop()
        self.assertEqual(run(*status, env=self.environment()).stdout, "running\n")


@needs_accounts
class OwnAccount(SlurmTest):
    def setUp(self):
        self.serve(several_accounts=True)
        self.service.user("ann", "--account", "user1")
        self.settings = self.service.client_settings("ann.toml", user="ann", password="secret of ann")

    def bes(self, *arguments, **options):
        return run(BIN / "bes", "--config", self.settings, *arguments, cwd=self.service.folder, **options)

    def test_folders_arrays_and_handovers_belong_to_the_account(self):
        (self.service.folder / "data").mkdir()
        (self.service.folder / "data/large").write_bytes(bytes(3 << 20))
        (self.service.folder / "data/small").touch()
        array = self.bes("submit", "--array", "1-2", "--in", "data", "--", "sh", "-c", "mv data made").stdout.strip()
        script = "stat -c %U */made/* | uniq -c >owners; >closed; chmod 0 closed"
        self.bes("run", "--in-from", f"{array}:made", "--out", "owners", "--", "sh", "-c", script)
        self.assertEqual((self.service.folder / "owners").read_text().split(), ["4", "user1"])
        status, body = self.admin.http("GET", f"/api/v1/activities/{int(array) + 3}/files/closed")
        self.assertEqual(status, 400)
        self.assertIn(b"Permission denied", body)

    def test_a_script_has_its_accounts_profile(self):
        profile = Path("~user1/.bash_profile").expanduser()
        profile.write_text('module() { echo "loaded $2"; }; export -f module; cd /\n')
        self.addCleanup(profile.unlink)
        script = '#!/bin/bash\nmodule load gcc\n[ "$PWD" = "$SLURM_SUBMIT_DIR" ] && whoami\n'
        self.assertEqual(self.bes("run", "-", input=script).stdout, "loaded gcc\nuser1\n")

    def test_a_profile_neither_prints_into_the_output_nor_takes_the_scripts_place(self):
        profile = Path("~user1/.bash_profile").expanduser()
        self.addCleanup(profile.unlink)
        ends = {"read answer": "1", "exec /bin/dash": "1", "PATH=/opt/bin": "1", "exit": "none", "sleep 600 & exit": "none"}
        for last_line, expected in ends.items():
            profile.write_text(f"echo Welcome; echo Quota >&2; export FROM_PROFILE=1\n{last_line}\n")
            result = self.bes("run", "-", input="#!/bin/sh\necho ${FROM_PROFILE:-none}\nexit 3\n", check=False)
            self.assertEqual((result.returncode, result.stdout, "Quota" in result.stderr), (3, expected + "\n", False))
