"""besd in front of real Slurm, on the four-node cluster of scripts/slurm-cluster."""
import collections
import re
import shutil
import signal
import subprocess

from support.service import ME, as_account, needs_accounts, run
from support.slurm import CLUSTER, SlurmTest, in_slurm, start_controller, stop_controller
from support.soap import exactly, find, job, shell, tag, text, until

GIB = 2**30


class Requests(SlurmTest):
    def test_requirements_reach_slurm_and_the_numbers_agree_with_sinfo(self):
        self.serve('backend.project = "account"')
        needs = exactly("TotalCPUCount", 3) + exactly("IndividualPhysicalMemory", 2 * GIB) + tag("besd:Trait", "intel")
        needs += tag("besd:Resource", 1, kind="gpu", model="T4") + tag("besd:Partition", "main")
        started = self.start(needs, project="physics", application=tag("posix:WallTimeLimit", 601))
        fields = [
            in_slurm(started["localId"], field)
            for field in ("NodeList", "NumCPUs", "MinMemory", "TimeLimit", "Account", "Feature")
        ]
        self.assertEqual(fields, ["gpub", "3", "2G", "11:00", "physics", "intel"])
        nodes = self.admin.nodes()
        self.assertEqual(
            {one["model"]: one["available"] for one in nodes["gpub"]["status"]["resources"]}, {"t4": 1, "v100": 1}
        )
        for line in run("sinfo", "-h", "-N", "-O", "NodeList,CPUsState,Memory,AllocMem").stdout.splitlines():
            name, processors, memory, allocated = line.split()
            status = nodes[name]["status"]
            self.assertEqual(
                processors, "{processorsAllocated}/{processorsAvailable}/0/{processorsConfigured}".format(**status)
            )
            self.assertEqual(
                (int(memory) << 20, int(allocated) << 20), (status["memoryConfigured"], status["memoryAllocated"])
            )
            self.assertEqual((status["memoryFreeSource"], "processorsBusy" in status), ("scheduler", False))

    def test_an_agent_adds_what_is_measured(self):
        self.serve()
        sample = {
            "processors": [{"number": 0, "utilization": 0.5}],
            "resources": [{"kind": "gpu", "model": "a100", "utilization": 1}],
        }
        self.admin.report("gpua", inventory={"processors": 64, "traits": ["nvme"], "resources": []}, sample=sample)
        node = self.admin.nodes()["gpua"]
        self.assertEqual((node["processors"], node["status"]["processorsBusy"]), (16, 0.5))
        self.assertEqual(node["status"]["resources"][0]["utilization"], 1)
        self.assertEqual(self.start(tag("besd:Trait", "nvme"))["nodes"], "gpua")

    def test_jobs_over_several_nodes(self):
        self.serve()
        shape = exactly("TotalResourceCount", 2) + exactly("IndividualCPUCount", 2)
        self.assertEqual(self.admin.output(shell("echo $SLURM_JOB_NUM_NODES $SLURM_NTASKS", resources=shape)), b"2 4\n")
        parallel = tag("posix:Executable", "printenv") + tag("posix:Argument", "SLURMD_NODENAME")
        parallel += (
            tag("spmd:NumberOfProcesses", 4) + tag("spmd:ProcessesPerHost", 2) + tag("spmd:SPMDVariation", "x/OpenMPI")
        )
        definition = job().replace("<jsdl:Application>", "<jsdl:Application>" + tag("spmd:SPMDApplication", parallel))
        self.assertEqual(list(collections.Counter(self.admin.output(definition).split()).values()), [2, 2])
        wide = self.start(exactly("TotalCPUCount", 30))
        self.assertGreater(int(in_slurm(wide["localId"], "NumNodes")), 1)

    def test_a_drained_node(self):
        self.serve()
        run("scontrol", "update", "NodeName=big", "State=DRAIN", "Reason=fan\nNodeName=forged CPUTot=9")
        self.addCleanup(run, "scontrol", "update", "NodeName=big", "State=RESUME", check=False)
        status = until(lambda: (one := self.admin.nodes()["big"]["status"])["state"] == "Draining" and one)
        self.assertEqual(status["processorsAvailable"], 0)
        self.assertNotIn("forged", self.admin.nodes())
        id = self.admin.submit(job("true", resources=tag("besd:Trait", "bigmem")))
        until(lambda: re.search("Slurm: .*\n.*later.*1 node not up", self.service.bes("why", id).stdout), "Slurm's reason")
        run("scontrol", "update", "NodeName=big", "State=RESUME")
        self.assertEqual(self.admin.wait(id)[0], "Finished")

    def test_a_later_refusal_has_slurms_words(self):
        self.serve()
        run("scontrol", "update", "PartitionName=main", "State=INACTIVE")
        self.addCleanup(run, "scontrol", "update", "PartitionName=main", "State=UP")
        id = self.admin.submit(job("true"))
        self.assertEqual(self.admin.wait(id)[2], "start-failed")
        self.assertIn("Required partition not available", self.admin.reason(id))


class Placement(SlurmTest):
    def test_best_fit(self):
        self.serve('placement.policy = "best-fit"')
        self.assertEqual(self.start(exactly("IndividualPhysicalMemory", 4 * GIB))["nodes"], "small")
        self.assertEqual(self.start(exactly("TotalCPUCount", 10))["nodes"], "big")
        self.assertEqual(self.start(tag("besd:Resource", 1, kind="gpu"))["nodes"], "gpub")

    def test_largest_first_and_pinning(self):
        self.serve('placement.policy = "largest-first"')
        self.assertEqual(self.start()["nodes"], "big")
        self.assertEqual(self.start(tag("besd:Trait", "intel"))["nodes"], "gpub")
        hosts = tag("jsdl:CandidateHosts", tag("jsdl:HostName", "small") + tag("jsdl:HostName", "gpua"))
        self.assertEqual(self.start(hosts)["nodes"], "gpua")

    def test_least_loaded_spreads_a_burst_by_size(self):
        self.serve('placement.policy = "least-loaded"')
        for name in ("small", "big"):
            self.admin.report(name, inventory={}, sample={"processors": [{"number": 0, "utilization": 0}]})
        hosts = tag("jsdl:CandidateHosts", tag("jsdl:HostName", "small") + tag("jsdl:HostName", "big"))
        ids = [self.admin.submit(job("sleep", "600", resources=hosts)) for _ in range(16)]
        for id in ids:
            self.admin.wait(id, "Running")
        self.assertEqual(collections.Counter(self.admin.summary(id)["nodes"] for id in ids), {"big": 12, "small": 4})

    def test_steering_lets_go(self):
        self.prepare('placement = {policy = "best-fit", steer_seconds = 1}\nbackend.programs = "."', slurm=True)
        # The wrapper takes the chosen node away just before Slurm hears of the job.
        self.wrap("sbatch", 'scontrol update NodeName=small State=DRAIN Reason=gone; exec $REAL "$@"')
        self.addCleanup(run, "scontrol", "update", "NodeName=small", "State=RESUME")
        self.service.start()
        self.assertNotEqual(self.start()["nodes"], "small")

    def test_a_pin_that_someone_else_set_stays(self):
        settings = 'placement = {policy = "best-fit", steer_seconds = 0.1}'
        self.serve_wrapped(settings, sbatch='exec $REAL --hold "$@"', squeue='echo >>polls; exec $REAL "$@"')
        local = self.local_id(self.admin.submit(job("true")))
        run("scontrol", "update", f"JobId={local}", "ReqNodeList=")
        until(lambda: "small" not in in_slurm(local, "ReqNodes"))
        self.await_polls()
        run("scontrol", "update", f"JobId={local}", "ReqNodeList=big")
        self.await_polls()
        self.service.restart()
        self.await_polls()
        self.assertEqual(in_slurm(local, "ReqNodes"), "big")

    def test_fits_ranks_and_counts(self):
        self.serve()
        for rank, order in (("best-fit", ["big", "gpub", "gpua"]), ("largest-first", ["big", "gpua", "gpub"])):
            reply = self.admin.filter(tag("besd:Fits", tag("jsdl:Resources", exactly("TotalCPUCount", 10)), rank=rank))
            self.assertEqual(find(reply, "bes:ContainedResource/bes:ResourceName/text()"), order)
            self.assertEqual(text(reply, ".//besd:Failed[@constraint='processors']/@nodes"), "1")
        self.assertEqual(list(self.admin.nodes("fits=gpu:a100:2")), ["gpua"])


class Tracking(SlurmTest):
    def test_jobs_submitted_straight_to_slurm(self):
        self.serve()
        name = "x\n9|0|root|RUNNING|<a>\x01\udcff"
        plain = run("sbatch", "--parsable", "-o/dev/null", "-J", name, "--comment=a\nb", "--wrap=exit 7").stdout.strip()
        array = run("sbatch", "--parsable", "-o/dev/null", "--array=1-2", "--wrap=true").stdout.strip()

        def listed():
            found = self.admin.get("/api/v1/activities?state=Finished,Failed")["activities"]
            found = [one for one in found if one["localId"].split("_")[0] in (plain, array)]
            return len(found) >= 4 and found

        found = {one["localId"]: one for one in until(listed)}
        self.assertEqual(set(found), {plain, array, array + "_1", array + "_2"})
        self.assertEqual((found[plain]["name"], found[plain]["exitCode"]), ("x\n9|0|root|RUNNING|<a>\ufffd\ufffd", 7))
        self.assertEqual((found[plain]["userName"], "owner" in found[plain]), (ME, False))
        before = self.admin.ids("<besd:Summaries/>")
        self.service.restart()
        self.assertEqual(self.admin.ids(""), before)

    def test_readers_cause_no_calls_to_slurm(self):
        self.prepare('backend.programs = "."', slurm=True, poll=3600)
        self.wrap("squeue", 'echo >>calls; exec $REAL "$@"')
        self.service.start()
        id = self.admin.submit(job("sleep", "600"))
        for _ in range(200):
            self.assertIn(id, self.admin.ids("<af:Owner/><af:NodeStatus/>"))
        self.assertEqual((self.service.folder / "calls").read_text(), "\n")

    def test_beside_a_long_queue_an_end_is_seen_before_the_next_poll_by_a_few_small_questions(self):
        self.serve_wrapped(options={"poll": 3600}, squeue='echo "$@" >>calls; exec $REAL "$@"')
        later = tag("besd:SchedulerOption", "--begin=now+1day")
        for id in [self.admin.submit(job("true", resources=later)) for _ in range(40)]:
            self.local_id(id)
        short_jobs = []

        def is_noticed():
            # A slow Slurm can miss the few questions that one end earns, so a further job tries again.
            short_jobs.append(self.admin.submit(shell("exit 3")))
            return any(self.admin.status(id)[:2] == ("Failed", "3") for id in short_jobs)

        until(is_noticed, "an early end", pause=3)
        _, *questions = (self.service.folder / "calls").read_text().splitlines()
        asked = collections.Counter(re.search(r"--jobs=(\d+)", question)[1] for question in questions)
        self.assertLessEqual(set(asked), {self.local_id(id) for id in short_jobs})
        self.assertLessEqual(max(asked.values()), 4)

    def test_a_lost_answer_from_sbatch_does_not_submit_twice(self):
        self.prepare('backend.programs = "."', slurm=True)
        self.wrap("sbatch", '$REAL "$@" >>submitted; echo "Socket timed out on send/recv operation" >&2; exit 1')
        self.service.start()
        self.assertEqual(self.admin.output(job("echo", "once")), b"once\n")
        self.assertEqual(len((self.service.folder / "submitted").read_text().split()), 1)

    def test_polls_and_cancels_go_on_beside_an_sbatch_that_hangs(self):
        self.prepare('backend.programs = "."', slurm=True)
        self.wrap("sbatch", 'while [ -e hang ]; do touch hanging; sleep 0.05; done; exec $REAL "$@"')
        self.service.start()
        script, gate = self.gated("exit 4")
        ending, cancelled = self.admin.submit(shell(script)), self.start()["id"]
        (self.service.folder / "hang").touch()
        stuck = self.admin.submit(job("true"))
        until((self.service.folder / "hanging").exists, "sbatch to hang")
        gate.touch()
        self.assertEqual((self.admin.terminate(cancelled), self.admin.wait(ending)[1]), ("true", "4"))
        self.assertNotIn("localId", self.admin.summary(stuck))
        (self.service.folder / "hang").unlink()
        self.assertEqual(self.admin.wait(stuck)[0], "Finished")

    def test_an_outage_changes_nothing_and_jobs_wait(self):
        self.serve()
        running = self.start()["id"]
        stop_controller()
        try:
            waiting = self.admin.submit(job("true"))
            until(lambda: text(self.admin.filter(), "besd:Scheduler/@reachable") == "false", "the outage to show")
            self.assertGreater(int(text(self.admin.filter(), "besd:Scheduler/@ageSeconds")), 0)
            self.assertEqual([self.admin.status(id)[0] for id in (running, waiting)], ["Running", "Pending"])
            self.assertRegex(self.admin.http("GET", "/metrics")[1], b"(?s)besd_scheduler_up 0.*poll_age_seconds [1-9]")
            self.service.restart()
            self.assertEqual(
                [set(node["status"]) & {"state", "processorsAllocated"} for node in self.admin.nodes().values()], [set()] * 4
            )
            self.assertFault(None, "has not answered", self.admin.filter, tag("af:CompactResources", "free"))
        finally:
            start_controller()
        self.assertEqual(self.admin.wait(waiting)[0], "Finished")
        self.assertEqual(self.admin.status(running)[0], "Running")

    def test_jobs_that_the_controller_lost_in_a_crash_run_once(self):
        self.serve()
        marks = self.service.folder / "marks"
        run("scontrol", "update", "PartitionName=main", "State=DOWN")
        stop_controller()
        saved = shutil.copytree(CLUSTER / "state", self.service.folder / "saved")
        run("setpriv", "--ambient-caps=-all", "--inh-caps=-all", "slurmctld", "-R")
        ids = [self.admin.submit(shell(f"echo {number} >>{marks}")) for number in range(3)]
        until(lambda: all("localId" in self.admin.summary(id) for id in ids))
        stop_controller(signal.SIGKILL)
        shutil.rmtree(CLUSTER / "state")
        shutil.copytree(saved, CLUSTER / "state")
        start_controller()
        self.assertEqual([self.admin.wait(id)[0] for id in ids], ["Finished"] * 3)
        self.assertEqual(sorted(marks.read_text().split()), ["0", "1", "2"])
        self.assertIn("submitted again", self.service.log())

    def test_a_job_that_ends_and_is_purged_while_besd_is_down(self):
        self.configure("MinJobAge=2")
        self.serve()
        script, gate = self.gated("exit 5")
        id = self.admin.submit(shell(script))
        self.admin.wait(id, "Running")
        local = self.admin.summary(id)["localId"]
        self.service.stop(signal.SIGKILL)
        gate.touch()
        until(lambda: not in_slurm(local, "State"), "the purge", 180)
        self.service.start()
        self.assertEqual(self.admin.wait(id), ("Failed", "5", "exit-code"))

    @needs_accounts
    def test_private_data(self):
        self.configure("PrivateData=jobs")
        self.serve(several_accounts=True)
        ann, bob = self.service.user("user1"), self.service.user("user2")
        id = ann.submit(job("sleep", "600"))
        self.assertEqual(ann.wait(id, "Running")[0], "Running")
        self.assertEqual((id in ann.ids(""), bob.ids("")), (True, []))
        subprocess.run(["scancel", ann.summary(id)["localId"]], check=True, cwd="/", **as_account("user1"))
        self.assertEqual(ann.wait(id)[0], "Cancelled")
