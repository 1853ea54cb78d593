"""Idle GPUs and the nodes' past, with the local back end."""
import json
import os
import time

from support.service import ServiceTest
from support.soap import find, job, shell, stamp, tag, text, until

QUICK = 'nodes = {name = "here", sample_seconds = 0.2}\nhistory.step_seconds = 1\nuse.settle_seconds = 1\n'
DAY = 86400


class Gpus(ServiceTest):
    def test_an_idle_gpu_is_found_and_its_job_is_named_only_to_those_who_may_know(self):
        folder = self.prepare(QUICK + 'access.listing = "own"').folder
        (folder / "nvidia-smi").write_text(
            f"""#!/bin/sh
            case "$*" in
              -L) echo 'GPU 0: Tesla T4 (UUID: GPU-0)'; echo 'GPU 1: Tesla T4 (UUID: GPU-1)' ;;
              *compute-apps*) cat {folder}/apps ;;
              *) echo 'GPU-0, 15360, 500, 80, [N/A]'; echo 'GPU-1, 15360, 0, 0, [N/A]' ;;
            esac"""
        )
        (folder / "nvidia-smi").chmod(0o755)
        (folder / "apps").touch()
        self.service.environment["PATH"] = f"{folder}:{os.environ['PATH']}"
        self.service.start()
        ann, bob = self.service.user("ann"), self.service.user("bob")
        gpu = tag("besd:Resource", 1, kind="gpu")
        working = ann.submit(shell(f'echo "$CUDA_VISIBLE_DEVICES, $$, 500" >{folder}/apps; exec sleep 600', resources=gpu))
        idle = ann.submit(job("sleep", "600", resources=gpu))

        until(lambda: ann.ids(tag("besd:Wasting", "gpu")) == [idle], "the idle GPU to be found")
        until(lambda: ann.get(f"/api/v1/activities/{working}/usage")["gpuUtilization"] > 0.7, "the other to be measured")
        use = ann.get(f"/api/v1/activities/{idle}/usage")
        self.assertEqual((use["gpuUtilization"], [one["code"] for one in use["advice"]]), (0, ["idle-gpu"]))
        # A job is judged as soon as it has settled, but its node names it only with the next sample.
        until(lambda: "idleGpuActivities" in self.admin.nodes()["here"]["status"], "the node to name it")
        self.assertRegex(self.service.bes("nodes", "--odd").stdout, rf"40% .*GPU allocated but idle \(job {idle}\)")
        self.assertIn(b'besd_resource_utilization{kind="gpu",model="t4"} 0.4', self.admin.http("GET", "/metrics")[1])

        self.assertEqual(ann.nodes()["here"]["status"]["idleGpuActivities"], [idle])
        recorded = until(lambda: (nodes := ann.nodes(f"at={stamp(time.time())}"))["here"]["status"]["activities"] and nodes)
        self.assertIn(working, recorded["here"]["status"]["activities"])
        for query in ("", f"at={stamp(time.time())}"):
            status = bob.nodes(query)["here"]["status"]
            self.assertEqual((status["activities"], "idleGpuActivities" in status), ([], False))
        self.assertEqual((bob.ids(tag("besd:Wasting", "any")), bob.get("/api/v1/report")["rows"]), ([], []))
        self.assertEqual([row["jobs"] for row in ann.get("/api/v1/report")["rows"]], [2])

        ann.terminate(working)
        record = until(lambda: find(ann.each("besd:GetUsageRecords", working)[0], ".//*[local-name()='ConsumableResource']"))
        self.assertEqual(float(record[0].text), 1)

    def test_samples_change_no_activity(self):
        self.serve(QUICK)
        id = self.admin.submit(job("sleep", "600"))
        self.admin.wait(id, "Running")
        before = self.admin.get("/api/v1/activities")
        until(lambda: len(self.admin.get(f"/api/v1/activities/{id}/usage")["series"]) > 1, "some samples")
        self.assertEqual(self.admin.get("/api/v1/activities"), before)


class Past(ServiceTest):
    def record(self, load):
        """Gives a time at which the history has that load on n1 and n2."""
        for name in ("n1", "n2"):
            sample = {"processors": [{"number": 0, "utilization": load}]}
            self.admin.report(name, inventory={"processors": 1}, sample=sample)

        def recorded():
            status, body = self.admin.http("GET", f"/api/v1/nodes?name=n2&at={stamp(time.time() - 1)}")
            nodes = json.loads(body)["nodes"] if status == 200 else []
            return nodes and nodes[0]["status"].get("processorsBusy") == load and json.loads(body)["at"]

        return until(recorded, "a frame")

    def test_the_past_in_every_form_and_a_gap(self):
        self.serve(QUICK)
        earlier = self.record(0.25)
        self.record(1)
        self.service.stop()
        stopped = time.time()
        until(lambda: time.time() > stopped + 2, "a whole second with no service")
        self.service.start()
        self.record(0.5)

        self.assertEqual(self.admin.nodes(f"at={earlier}")["n1"]["status"]["processorsBusy"], 0.25)
        both = "<af:CompactResources/><af:NodeStatus/>" + tag("besd:NodeName", "n[1-2]")
        group = self.admin.filter(both + tag("besd:At", earlier))
        self.assertEqual(text(group, "bes:ContainedResource//af:GroupTotalProcessorsBusy"), "0.5")
        self.assertEqual(text(group, "besd:At"), earlier)
        self.assertRegex(self.service.bes("nodes", "--at", earlier, "n1").stdout, r"n1 .* 0\.25 ")
        self.assertFault("InvalidRequestMessage", "nothing is recorded", self.admin.filter, tag("besd:At", stamp(stopped + 1)))
        self.assertFault("InvalidRequestMessage", "future", self.admin.filter, tag("besd:At", stamp(stopped + DAY)))

        series = self.admin.nodes("name=n1&history=1h")["n1"]["history"]
        loads = [point.get("processorsBusy") for point in series]
        self.assertLess(loads.index(0.25), loads.index(1))
        self.assertIn(None, loads[loads.index(1) : loads.index(0.5)])
        in_bes = json.loads(self.service.bes("--json", "nodes", "n1", "--history", "1h").stdout)["nodes"][0]
        self.assertEqual(in_bes["history"][:2], series[:2])
        self.assertRegex(self.service.bes("nodes", "n1", "--history", "24h").stdout, "busy +.*█ +.*[▄▅]")
        in_soap = self.admin.filter(tag("besd:NodeName", "n1") + tag("besd:History", "1h"))
        self.assertIn("0.25", find(in_soap, ".//af:NodeHistory//af:NodeTotalProcessorsBusy/text()"))

        sums = self.admin.get("/api/v1/nodes?compact&clusterHistory=1h")["cluster"]["history"]
        measured = {point["at"] for point in series if "processorsBusy" in point}
        self.assertLessEqual(measured, {point["at"] for point in sums})
        self.assertIn(False, ["processorsConfigured" in point for point in sums])
        then = self.admin.get(f"/api/v1/nodes?compact&at={earlier}")["cluster"]["status"]
        point = [point for point in sums if point["at"] == earlier and "processorsBusy" in point][-1]
        for name in ("processorsConfigured", "processorsAllocated", "processorsBusy", "memoryUsed"):
            self.assertEqual(point[name], then[name], name)
        in_bes = json.loads(self.service.bes("--json", "nodes", "--cluster-history", "1h").stdout)["cluster"]
        self.assertEqual(in_bes["history"][:2], sums[:2])
        self.assertRegex(self.service.bes("nodes", "--cluster-history", "1h").stdout, r"all nodes, from (.*\n)+.*busy +.*[▁-█]")

    def test_a_history_that_is_lost_damaged_or_unwritable_touches_no_job(self):
        self.serve(QUICK)
        file = self.service.state / "history.db"
        id = self.admin.submit(job("sleep", "0.5"))
        self.admin.wait(id)
        used = self.admin.get(f"/api/v1/activities/{id}/usage")["peakMemoryBytes"]

        file.unlink()
        self.record(0.25)
        self.service.stop()
        file.write_bytes(b"not a database" * 1000)
        self.service.start()
        self.record(0.5)
        self.assertIn("history.db.damaged", self.service.log())

        self.service.stop()
        file.unlink()
        file.mkdir()
        self.service.start()
        self.assertEqual(self.admin.output(job("echo", "ran")), b"ran\n")
        self.assertEqual(self.admin.get(f"/api/v1/activities/{id}/usage")["peakMemoryBytes"], used)
        self.assertEqual(self.admin.http("GET", f"/api/v1/nodes?at={stamp(time.time())}")[0], 503)
        until(lambda: b"besd_history_writable 0" in self.admin.http("GET", "/metrics")[1], "the metric")
