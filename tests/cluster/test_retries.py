"""--retries on a real Slurm, and on one machine: after a node fails, or memory or time runs out."""
import os
import random
import signal
import subprocess
import time

from support.service import ServiceTest, run
from support.slurm import SlurmTest, in_slurm
from support.soap import until

# Ends at once if the job may have the given number of megabytes.
HOG = "import os, time; held = b'x' * (150 << 20); time.sleep(600 if int(os.environ['SLURM_MEM_PER_NODE']) < {} else 0)"
KILLS_FOR_MEMORY = "JobAcctGatherType=jobacct_gather/linux\nJobAcctGatherFrequency=1\nJobAcctGatherParams=OverMemoryKill\n"


class OnSlurm(SlurmTest):
    def submit(self, *arguments):
        return int(self.service.bes("submit", *arguments).stdout)

    def test_memory_is_doubled_up_to_the_partitions_limit(self):
        self.configure(KILLS_FOR_MEMORY + "PartitionName=tight Nodes=big MaxMemPerNode=100")
        self.serve()
        enough = self.submit("--retries", 5, "--mem", "100M", "--wrap", f'python3 -c "{HOG.format(200)}"')
        never = self.submit("--retries", 5, "--mem", "60M", "-p", "tight", "--", "python3", "-c", HOG.format(200))
        self.assertEqual((self.admin.wait(enough)[0], self.admin.wait(never)[2]), ("Finished", "out-of-memory"))
        for id, megabytes in ((enough, 200), (never, 100)):
            job = self.admin.summary(id)
            self.assertEqual((job["retried"], in_slurm(job["localId"], "MinMemory")), (1, f"{megabytes}M"))
        self.assertIn("allow no more memory", self.admin.reason(never))
        # No attempt passes for a job that went straight to Slurm, and each counts in the totals.
        self.service.restart()
        self.service.bes("run", "--", "true")
        self.assertEqual(self.admin.get("/api/v1/activities")["totalActivities"], 3)
        self.assertEqual(self.service.query("SELECT count(*) FROM run WHERE id = ?", enough), [(2,)])

    def test_each_attempt_runs_once_after_its_node_fails_and_besd_crashes(self):
        self.configure()
        self.serve()
        marks, chance = self.service.folder / "marks", random.Random(26)
        marks.touch()
        id = self.submit("--retries", 2, "--", "sh", "-c", f"echo $SLURM_JOB_ID $SLURMD_NODENAME >>{marks}; exec sleep 600")
        for attempt in range(3):
            until(lambda: len(marks.read_text().splitlines()) > attempt, "the attempt")
            run("scontrol", "update", f"NodeName={marks.read_text().split()[-1]}", "State=DOWN", "Reason=power")
            for _ in range(3):
                time.sleep(chance.uniform(0, 0.5))  # The moment of the crash, not a wait for anything.
                self.service.restart()
        self.assertEqual(self.admin.wait(id)[::2], ("Failed", "node-failure"))
        self.assertIn("no retries left", self.admin.reason(id))
        # A crash may come before besd cancels the last copy that Slurm requeued. That copy must run nothing.
        for left in run("squeue", "-h", "-o", "%i").stdout.split():
            subprocess.run(["scontrol", "update", f"JobId={left}", "StartTime=now"], check=False)
        until(lambda: not run("squeue", "-h").stdout, "the copies that Slurm requeued to go")
        self.assertEqual(len(marks.read_text().splitlines()), 3)
        self.assertEqual(self.admin.get("/api/v1/activities")["totalActivities"], 1)


class OnOneMachine(ServiceTest):
    def test_memory_is_doubled_and_run_shows_each_attempts_output(self):
        self.serve(slurm=False)
        script = "echo attempt $$; exec python3 -c \"import time; held = b'x' * (100 << 20); time.sleep(2)\""
        result = self.service.bes("run", "--retries", 3, "--mem", "80M", "--", "sh", "-c", script)
        self.assertEqual(len(set(result.stdout.splitlines())), 2)
        self.assertRegex(result.stderr, "has had retry 1 of 3, since .* 80M .*; the retry gets 160M")

    def test_a_lost_machine_counts_as_a_failed_node(self):
        self.serve(slurm=False)
        script = "[ ! -e begun ] || exit 0; touch begun; echo $PPID; exec sleep 600"
        id = int(self.service.bes("submit", "--retries", 1, "--", "sh", "-c", script).stdout)
        shepherd = int(until(lambda: self.admin.read(id), "the job to begin"))
        self.service.stop(signal.SIGKILL)
        os.kill(shepherd, signal.SIGKILL)
        self.service.start()
        self.assertEqual((self.admin.wait(id)[0], self.admin.summary(id)["retried"]), ("Finished", 1))
