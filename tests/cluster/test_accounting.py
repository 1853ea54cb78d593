"""besd in front of a Slurm that has a real slurmdbd, with accounts, qualities of service and limits."""
import signal

from support.service import ME, as_account, needs_accounts, run
from support.slurm import CLUSTER, SlurmTest, in_slurm, restart_with, sbatch, start_accounting, start_slurmdbd, stop_daemons
from support.soap import exactly, job, shell, tag, until

SITE = """AccountingStorageEnforce=associations,limits,qos
MinJobAge=2
PartitionName=debug Nodes=small MaxTime=1
PartitionName=chemists Nodes=big AllowAccounts=chemistry
PartitionName=others Nodes=big DenyAccounts=chemistry
"""
PROJECTS = 'backend.project = "account"\n'


def manage(*words):
    run("sacctmgr", "--immediate", *words)


class Accounting(SlurmTest):
    @classmethod
    def setUpClass(cls):
        restart_with((CLUSTER / "etc/slurm.conf").read_text() + start_accounting(cls.addClassCleanup) + SITE)
        manage("add", "account", "physics,limited,strict,extended,chemistry")
        manage("add", "qos", "lifted", "Flags=PartitionTimeLimit", "MaxWall=600")
        manage("add", "qos", "brief", "Flags=DenyOnLimit", "MaxWall=5")
        manage("add", "user", ME, "account=physics,limited,strict,extended")
        manage("modify", "user", ME, "set", "defaultaccount=physics")
        manage("modify", "user", ME, "account=limited", "set", "MaxSubmitJobs=2")
        manage("modify", "user", ME, "account=strict", "set", "qos=brief", "defaultqos=brief")
        manage("modify", "user", ME, "account=extended", "set", "qos=lifted", "defaultqos=lifted")
        until(lambda: "lifted" in run("scontrol", "show", "assoc_mgr", "flags=qos").stdout, "the controller to hear of it")

    def purged(self, *local_ids):
        until(lambda: not any(in_slurm(id, "State") for id in local_ids), "the purge", 180)

    def test_a_project_reaches_the_accounting(self):
        self.serve(PROJECTS)
        id = self.admin.submit(job("true", project="strict", application=tag("posix:WallTimeLimit", 60)))
        self.assertEqual(self.admin.wait(id)[0], "Finished")
        in_accounting = ("sacct", "-nXP", "-o", "Account", "-j", self.local_id(id))
        self.assertEqual(until(lambda: run(*in_accounting).stdout), "strict\n")

    def test_allocated_time_agrees_with_the_accounting(self):
        self.serve(PROJECTS)
        since = run("date", "-u", "+%FT%TZ").stdout.strip()
        ours = self.admin.submit(job("sleep", "2", project="physics", resources=exactly("TotalCPUCount", 3)))
        outside = sbatch("-c5", "--account=physics", "--wrap=sleep 3")
        for id in (ours, self.outside_job(outside)):
            self.assertEqual(self.admin.wait(id)[0], "Finished")
        in_accounting = ("sacct", "-nXP", "-o", "State,CPUTimeRAW", "-j", f"{self.local_id(ours)},{outside}")
        rows = until(lambda: (found := run(*in_accounting).stdout).count("COMPLETED") == 2 and found.split())
        booked = sum(int(row.split("|")[1]) for row in rows)
        reported = self.admin.get(f"/api/v1/report?by=project&since={since}")["rows"]
        self.assertAlmostEqual(reported[0]["processorSeconds"] / booked, 1, delta=0.01)

    def test_a_submit_limit_is_waited_out_and_holds_up_no_other_project(self):
        self.serve(PROJECTS)
        script, gate = self.gated()
        ids = [self.admin.submit(shell(script, project="limited")) for _ in range(6)]
        self.await_reason(ids[-1], "AssocMaxSubmitJobLimit")
        self.assertEqual(self.admin.wait(self.admin.submit(job("true", project="physics")))[0], "Finished")
        gate.touch()
        self.assertEqual([self.admin.wait(id)[0] for id in ids], ["Finished"] * 6)

    def test_an_array_larger_than_the_submit_limit_is_fed_in(self):
        self.serve(PROJECTS)
        array = self.admin.submit(job("true", project="limited", rest=tag("besd:Array", "1-5")))
        self.assertEqual((self.admin.wait(array)[0], self.admin.summary(array)["arrayFinished"]), ("Finished", 5))

    def test_a_quality_of_service_is_passed_on_and_judged_by_slurm(self):
        self.serve(PROJECTS)
        asking = shell("echo $SLURM_JOB_QOS", project="extended", resources=tag("besd:QualityOfService", "lifted"))
        self.assertEqual(self.admin.output(asking), b"lifted\n")
        id = self.admin.submit(asking.replace("lifted", "brief"))
        self.assertEqual(self.admin.wait(id)[2], "start-failed")
        self.assertIn("Invalid qos", self.admin.reason(id))

    def test_a_lasting_limit_fails_the_job_with_slurms_words(self):
        self.serve(PROJECTS)
        for project, words in (("strict", "QOSMaxWallDurationPerJobLimit"), ("chemistry", "Invalid account")):
            id = self.admin.submit(job("true", project=project, application=tag("posix:WallTimeLimit", 3600)))
            self.assertEqual(self.admin.wait(id)[2], "start-failed")
            self.assertIn(words, self.admin.reason(id))

    def test_a_quality_of_service_lifts_a_partitions_time_limit(self):
        self.serve(PROJECTS)
        long = {"resources": tag("besd:Partition", "debug"), "application": tag("posix:WallTimeLimit", 3600)}
        self.assertEqual(self.admin.output(job("echo", "ran", project="extended", **long)), b"ran\n")

    def test_the_accounting_is_asked_before_a_job_is_called_lost(self):
        self.serve_wrapped(sbatch='exec $REAL --hold "$@"', sacct='$REAL "$@"; status=$?; touch asked; exit $status')
        ours = self.admin.submit(job("true"))
        outside = sbatch("--hold", "--wrap=exit 6")
        ids = ours, self.outside_job(outside)
        local = self.local_id(ours)
        self.service.stop(signal.SIGKILL)
        run("scancel", local)
        run("scontrol", "release", outside)
        self.purged(local, outside)

        stop_daemons("slurmdbd")
        try:
            self.service.start()
            until((self.service.folder / "asked").exists, "sacct to fail")
            self.assertEqual([self.admin.status(id)[0] for id in ids], ["Pending"] * 2)
        finally:
            start_slurmdbd()
        self.assertEqual([self.admin.wait(id) for id in ids], [("Cancelled", "", ""), ("Failed", "6", "exit-code")])

    @needs_accounts
    def test_a_partition_is_open_to_a_sub_account_exactly_if_slurm_runs_its_jobs(self):
        manage("add", "account", "organic", "parent=chemistry")
        manage("add", "user", "user4", "account=organic")
        until(lambda: "user4" in run("scontrol", "show", "assoc_mgr", "flags=assoc").stdout, "the controller to hear of it")
        trying = {name: ("srun", "--immediate=5", "-p", name, "true") for name in ("chemists", "others")}
        runs = {name: run(*srun, check=False, cwd="/", **as_account("user4")).returncode == 0 for name, srun in trying.items()}
        self.assertEqual(sorted(runs.values()), [False, True])
        self.serve(several_accounts=True)
        user = self.service.user("user4")

        def said():
            return {one["name"]: one["open"] for one in user.get("/api/v1/partitions")["partitions"] if one["name"] in runs}

        until(lambda: not all(said().values()), "the associations to be read")
        self.assertEqual(said(), runs)

    @needs_accounts
    def test_accounts_open_partitions_and_check_finds_a_missing_one(self):
        manage("add", "user", "user1", "account=chemistry")
        manage("add", "user", "user2", "account=physics")
        self.serve(several_accounts=True)
        ann, bob, _ = (self.service.user(f"user{number}") for number in (1, 2, 3))

        def is_open(client):
            return next(one["open"] for one in client.get("/api/v1/partitions")["partitions"] if one["name"] == "chemists")

        until(lambda: not is_open(bob), "the associations to be read")
        self.assertTrue(is_open(ann))
        checked = self.service.besd("check", check=False).stdout
        self.assertRegex(checked, 'PROBLEM .*account for the jobs of user3.*sacctmgr add user user3.*backend.project = "account"')
        self.assertIn("ok       Slurm would take a job from user1", checked)
