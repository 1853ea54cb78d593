"""Known loads are measured rightly, on either back end. On Slurm, by a real agent that has no privilege."""
import json
import os
import sys

from support.service import BIN, ME, SLURM, run
from support.soap import find, text, until
from support.work import WorkTest

BUSY = "while :; do :; done"
# It says what the kernel has counted for it, so that the test holds on a loaded machine too.
HOLDER = """import os, sys, time
held = b"x" * (200 << 20)
print(open("/proc/self/status").read().split("RssAnon:")[1].split()[0], flush=True)
while not os.path.exists(sys.argv[1]): time.sleep(0.1)
"""


class Use(WorkTest):
    settings = "nodes.sample_seconds = 0.2\nuse.settle_seconds = 2\n"

    def start_agent(self, node="small"):
        if not SLURM:
            return
        cert, key = self.service.issue(node, "--node")
        config = self.service.client_settings(f"{node}.toml", f'nodes.slurmd_account = "{ME}"', cert=cert, key=key)
        without_capabilities = ("setpriv", "--bounding-set=-all", "--inh-caps=-all") if os.geteuid() == 0 else ()
        agent = (BIN / "bes-agent", "--config", config, "--name", node, "--interval", 0.2)
        self.background(*without_capabilities, *agent, stderr=-3)
        until(lambda: self.admin.nodes()[node]["status"].get("memoryFreeSource") == "mem-available", "the agent")

    def use(self, id):
        return self.admin.get(f"/api/v1/activities/{id}/usage")

    def await_use(self, id, seconds):
        return until(lambda: (use := self.use(id)).get("wallSeconds", 0) >= seconds and use, "the job to run a while")

    def test_one_busy_thread_on_two_processors(self):
        self.start_agent()
        gate = self.here / "gate"
        id = self.submit("--cpus", 2, "--project", "physics", "--", "bash", "-c", f"until [ -e {gate} ]; do :; done; times")
        self.await_use(id, 3)
        until(lambda: self.admin.ids("<besd:Wasting>processors</besd:Wasting>") == [id], "the job to be found wasting")
        self.assertRegex(self.bes("jobs", "--wasting").stdout, rf"{id} +Running +{ME} +physics .*processors")
        self.assertEqual(self.jobs("--wasting", "gpu"), [])
        self.assertRegex(self.bes("usage", id).stdout, r"(?s)processors +[▁-█ ]+.*--cpus 1\.")
        self.service.restart()
        self.await_use(id, 4)
        gate.touch()
        self.admin.wait(id)

        use = self.use(id)
        counted = sum(float(part[2:-1]) for part in self.admin.read(id).decode().split())
        self.assertAlmostEqual(use["processorEfficiency"], counted / 2 / use["wallSeconds"], delta=0.05)
        self.assertGreater(use["processorCoverage"], 0.9)
        self.assertLessEqual(len(use["series"]), 256)
        self.assertEqual(json.loads(self.bes("--json", "usage", id).stdout)["activities"], [use])
        self.assertEqual([one["id"] for one in self.jobs("--wasting", "processors")], [id])
        in_soap = self.admin.one("besd:GetActivityUse", id)
        self.assertEqual(float(text(in_soap, ".//besd:Figures/@processorEfficiency")), use["processorEfficiency"])
        self.assertEqual(find(in_soap, ".//besd:Advice/@code"), [one["code"] for one in use["advice"]])
        self.service.restart(15)
        self.assertEqual(self.use(id), use)

    def test_four_processes_of_200_megabytes_and_no_file_cache(self):
        self.start_agent()
        gate, holder = self.here / "gate", self.file("holder.py", HOLDER)
        script = f"head -c 100M /dev/zero >cached; for i in 1 2 3 4; do {sys.executable} {holder} {gate} & done; wait"
        id = self.submit("--mem", "4G", "--", "sh", "-c", script)
        sizes = until(lambda: len(lines := self.admin.read(id).split()) == 4 and lines, "the memory to be taken")
        held = 1024 * sum(map(int, sizes))
        until(lambda: self.use(id).get("peakMemoryBytes", 0) >= held, "a sample")
        self.await_use(id, 3)
        gate.touch()
        self.admin.wait(id)

        use = self.use(id)
        self.assertAlmostEqual(use["peakMemoryBytes"] / held, 1, delta=0.02)
        self.assertEqual(use["requestedMemoryBytes"], 4 << 30)
        self.assertRegex({one["code"]: one["text"] for one in use["advice"]}["too-much-memory"], r"--mem 10\d0M")
        record = self.admin.one("besd:GetUsageRecords", id)
        self.assertEqual(int(text(record, ".//*[local-name()='Memory']")), use["peakMemoryBytes"])

    def test_a_short_job_with_no_agent_has_what_its_end_showed(self):
        id = self.submit("--", "sh", "-c", "i=0; while [ $i -lt 100000 ]; do i=$((i+1)); done")
        self.admin.wait(id)
        use = self.use(id)
        self.assertGreater(use["userSeconds"], 0.01)
        self.assertGreater(use["processorCoverage"], 0.5)
        self.assertNotIn("gpuUtilization", use)
        self.assertNotIn(0, [use.get("peakMemoryBytes")])

    def test_a_waiting_job_has_its_requests_and_an_array_has_its_elements(self):
        waiting = self.submit("--hold", "--mem", "1G", "--", "true")
        use = self.use(waiting)
        self.assertEqual((use["requestedMemoryBytes"], use["series"], "wallSeconds" in use), (1 << 30, [], False))
        self.start_agent()
        array = self.submit("--array", "1-2", "--", "sh", "-c", f'[ "$BES_ARRAY_INDEX" = 1 ] && exec sleep 600; {BUSY}')
        resting, busy = (self.await_use(one["id"], 2)["processorEfficiency"] for one in self.jobs("--array", array))
        self.assertLess(resting, 0.05)
        self.assertGreater(busy, 0.1)
        elements = self.use(array)["elements"]
        self.assertLess(elements["least"]["processorEfficiency"], 0.05)
        self.assertGreater(elements["most"]["processorEfficiency"], 0.1)
        self.assertEqual(text(self.admin.one("besd:GetActivityUse", array), ".//besd:Elements/@started"), "2")
        summary = self.bes("usage", array).stdout
        self.assertRegex(summary, r"^Array .* 2 elements have started.*\n.*\nleast.*\nmedian.*\nmost.*\n$")
        self.assertEqual(len(json.loads(self.bes("--json", "usage", array).stdout)["activities"]), 2)

    def test_a_requeued_job_keeps_its_first_run_in_the_totals(self):
        if not SLURM:
            self.skipTest("it is about Slurm")
        self.start_agent()
        id = self.submit("--requeue", "--project", "twice", "--", "sh", "-c", BUSY)
        until(lambda: self.use(id).get("userSeconds", 0) > 1, "the first run")
        run("scontrol", "requeue", self.admin.summary(id)["localId"])
        until(lambda: "wallSeconds" not in self.use(id), "the job to wait again")
        self.assertNotIn("userSeconds", self.use(id))
        totals = {row["key"]: row for row in self.admin.get("/api/v1/report?by=project")["rows"]}["twice"]
        self.assertEqual(totals["jobs"], 1)
        self.assertTrue(1 < totals["usedProcessorSeconds"] < totals["processorSeconds"] + 1, totals)
        run("scontrol", "update", "JobId=" + self.admin.summary(id)["localId"], "StartTime=now+3")
        first, second = until(lambda: len(runs := self.use(id).get("runs", [])) == 2 and runs, "the second run")
        self.assertTrue(first["ended"] <= second["started"] and "ended" not in second and first["processorEfficiency"] > 0.05)
        self.assertRegex(self.bes("usage", id).stdout, r"RUN +STARTED.*\n +1 .*\n +2 ")

    def test_the_steps_and_nodes_of_a_job_sent_straight_to_slurm(self):
        if not SLURM:
            self.skipTest("it is about Slurm")
        self.start_agent("gpub")
        local = run("sbatch", "--parsable", "-o/dev/null", "-wgpub", "-c8", "--gres=gpu:t4:2", "--mem=2G", "-t30",
                    f"--wrap=srun sh -c '{BUSY}'").stdout.strip()
        self.addCleanup(run, "scancel", local)
        id = until(lambda: self.admin.get(f"/api/v1/activities?localId={local}&state=Running")["activities"])[0]["id"]
        use = until(lambda: (use := self.use(id))["advice"] and use["userSeconds"] > 1 and use, "advice")
        given = [use[f"requested{what}"] for what in ("Processors", "Gpus", "MemoryBytes", "Seconds")]
        self.assertEqual((given, [node["name"] for node in use["nodes"]]), ([8, 2, 2 << 30, 1800], ["gpub"]))
        self.assertIn("--cpus-per-task 1", use["advice"][0]["text"])
        # This machine has no GPU to ask.
        self.assertNotIn("gpuUtilization", use)
