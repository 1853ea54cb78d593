"""This machine's node, agents, reports and site resources."""
import contextlib
import json
import os
import socket

from support.service import BIN, ServiceTest, run
from support.soap import find, job, shell, tag, text, until

GIB = 2**30
A100 = {"kind": "gpu", "model": "a100"}


def inventory(**changes):
    return {"architecture": "x86_64", "os": "LINUX", "processors": 2, "memory_bytes": 100 * GIB, **changes}


def sample(*utilizations, **more):
    return {"processors": [{"number": n, "utilization": u} for n, u in enumerate(utilizations)], **more}


class ThisMachine(ServiceTest):
    def test_available_follows_allocation_and_busy_follows_load(self):
        self.serve('nodes = {name = "here", sample_seconds = 0.3}')
        processor = min(os.sched_getaffinity(0))
        self.admin.wait(self.admin.submit(shell(f"taskset -c {processor} sh -c 'while :; do :; done'")), "Running")

        def loaded():
            status = self.admin.nodes("perProcessor")["here"]["status"]
            return (
                any(one["number"] == processor and one["utilization"] > 0.9 for one in status.get("processors", []))
                and status
            )

        status = until(loaded, "the load to show")
        self.assertGreater(status["processorsBusy"], 0.9)
        self.assertEqual(status["processorsAvailable"], status["processorsConfigured"] - 1)
        self.assertEqual(status["memoryUsed"] + status["memoryFree"], status["memoryConfigured"])

    def test_jobs_get_distinct_devices(self):
        self.serve(
            '[nodes]\nname = "here"\ntraits = ["fast"]\nresource_folder = "site"\n'
            'resources = [{kind = "gpu", model = "a100", count = 3}]'
        )
        (self.service.folder / "site").mkdir()
        fpga = '[[resources]]\nkind = "fpga"\ndevices = ["card7"]\nvariable = "FPGA"\nutilization = 0.5'
        for name in ("fpga.toml", "copied-by-mistake.toml"):
            (self.service.folder / "site" / name).write_text(fpga)

        def totals():
            return {one["kind"]: one for one in self.admin.nodes()["here"]["status"]["resources"]}

        until(lambda: totals().get("fpga", {}).get("utilization") == 0.5, "the dropped-in file")
        script, gate = self.gated()
        script = 'echo "$CUDA_VISIBLE_DEVICES/$FPGA"; ' + script
        first = self.admin.submit(shell(script, resources=tag("besd:Resource", 2, **A100) + tag("besd:Trait", "fast")))
        self.assertEqual(until(lambda: self.admin.read(first)), b"0,1/\n")
        self.service.restart()
        self.assertEqual((totals()["gpu"]["available"], totals()["fpga"]["configured"]), (1, 1))
        both = tag("besd:Resource", 1, kind="gpu") + tag("besd:Resource", 1, kind="fpga")
        second = self.admin.submit(shell(script, resources=both))
        self.assertEqual(until(lambda: self.admin.read(second)), b"2/card7\n")
        self.assertEqual(totals()["gpu"]["available"], 0)
        gate.touch()
        until(lambda: totals()["gpu"]["available"] == 3, "the devices to come back")

    def install_nvidia_smi(self, script):
        program = self.service.folder / "nvidia-smi"
        program.write_text("#!/bin/sh\n" + script)
        program.chmod(0o755)
        self.service.environment["PATH"] = f"{self.service.folder}:{os.environ['PATH']}"

    def gpus(self):
        return sum(resource["count"] for resource in self.admin.nodes()["here"].get("resources", []))

    def test_a_dead_gpu_costs_only_itself_and_is_not_handed_out(self):
        self.prepare('nodes = {name = "here", sample_seconds = 0.1}')
        dead = self.service.folder / "dead"
        self.install_nvidia_smi(
            f"""lost() {{ echo 'Unable to determine the device handle for gpu 0000:01:00.0: Unknown Error'; exit 255; }}
            case "$*" in
              -L) echo 'GPU 0: Tesla T4 (UUID: GPU-0)'; echo 'GPU 1: Tesla T4 (UUID: GPU-1)' ;;
              *GPU-1) echo 'GPU-1, 15360, 1, 50, [N/A]' ;;
              *) [ -e {dead} ] && lost; echo 'GPU-0, 15360, 1, 50, [N/A]'; echo 'GPU-1, 15360, 1, 50, [N/A]' ;;
            esac"""
        )
        self.service.start()
        self.assertEqual(self.gpus(), 2)
        dead.touch()
        until(lambda: self.gpus() == 1, "the dead one to go")
        asks = tag("besd:Resource", 1, kind="gpu")
        self.assertEqual(self.admin.output(shell("echo $CUDA_VISIBLE_DEVICES", resources=asks)), b"GPU-1\n")
        self.assertEqual(self.admin.nodes()["here"]["status"]["resources"][0]["utilization"], 0.5)
        self.assertEqual(self.service.log().count("a GPU has failed"), 1)

    def test_a_gpu_stays_its_jobs_when_another_dies_and_a_lone_dead_one_goes(self):
        self.prepare('nodes = {name = "here", sample_seconds = 0.1}')
        folder = self.service.folder
        self.install_nvidia_smi(
            f"""row() {{ if [ -e {folder}/dead$1 ]; then echo 'GPU is lost'; exit 15; fi; echo "GPU-$1, $2, 1, 0, [N/A]"; }}
            case "$*" in
              -L) echo 'GPU 0: NVIDIA A100 (UUID: GPU-0)'; echo 'GPU 1: NVIDIA A100 (UUID: GPU-1)' ;;
              *GPU-0) row 0 40960 ;;
              *GPU-1) row 1 81920 ;;
              *) row 0 40960; row 1 81920 ;;
            esac"""
        )
        self.service.start()
        holder = self.admin.submit(job("sleep", "600", resources=tag("besd:Resource", 1, kind="gpu", model="a100_80gb")))
        self.admin.wait(holder, "Running")
        (folder / "dead0").touch()
        until(lambda: self.gpus() == 1, "the dead one to go")
        for model in ("a100_80gb", "a100"):
            left = self.admin.nodes()["here"]["status"]["resources"]
            self.assertEqual([(one["model"], one["available"]) for one in left], [(model, 0)])
            self.service.restart()
        self.admin.terminate(holder)
        (folder / "dead1").touch()
        until(lambda: self.gpus() == 0, "the last one to go")
        self.assertEqual(self.admin.output(shell("echo ${CUDA_VISIBLE_DEVICES-all}")), b"\n")

    def test_a_slow_nvidia_smi_loses_no_gpu_and_is_logged_once(self):
        self.prepare('nodes = {name = "here", sample_seconds = 0.1}')
        calls = self.service.folder / "calls"
        self.install_nvidia_smi(f"echo >>{calls}; sleep 2; echo 'GPU 0: Tesla T4 (UUID: GPU-0)'")
        self.service.start()
        self.assertEqual(self.admin.output(shell("echo ${CUDA_VISIBLE_DEVICES-all}")), b"\n")
        early = self.admin.submit(shell("true", resources=tag("besd:Resource", 1, kind="gpu")))
        self.assertEqual(self.admin.wait(early)[0], "Finished")
        until(lambda: self.gpus() == 1 and calls.stat().st_size >= 5, "a second answer")
        self.assertEqual(self.service.log().count("NVIDIA"), 1)
        self.service.restart()
        self.assertEqual(self.gpus(), 1)
        report = json.loads(run(BIN / "bes-agent", "--once", env=self.service.environment).stdout)
        self.assertEqual(report["inventory"]["resources"][0]["model"], "t4")

    def test_what_zfs_would_give_back_is_free_memory(self):
        proc = self.prepare().folder / "proc"
        (proc / "spl/kstat/zfs").mkdir(parents=True)
        (proc / "meminfo").write_text(f"MemTotal: {64 << 20} kB\nMemAvailable: {8 << 20} kB\n")
        for size, free in ((30, 36), (1, 8), (100, 64)):
            (proc / "spl/kstat/zfs/arcstats").write_text(f"name type data\nc_min 4 {2 * GIB}\nsize 4 {size * GIB}\n")
            report = json.loads(run(BIN / "bes-agent", "--once", "--interval", "0.01", "--root", proc.parent).stdout)
            self.assertEqual(report["sample"]["memory_free_bytes"], free * GIB)

    def test_a_hung_probe_costs_only_its_own_values(self):
        self.prepare('nodes = {name = "here", sample_seconds = 0.1}')
        calls = self.service.folder / "calls"
        script, gate = self.gated("echo 'GPU 0: Tesla T4 (UUID: GPU-1)'")
        self.install_nvidia_smi(f"echo >>{calls}\n{script}\n")
        self.service.start()
        first = self.admin.nodes()["here"]["status"]["sampledAt"]
        until(lambda: self.admin.nodes()["here"]["status"]["sampledAt"] != first, "more samples")
        self.assertEqual((self.service.log().count("NVIDIA"), calls.read_text()), (1, "\n"))
        gate.touch()
        until(lambda: self.admin.nodes()["here"]["resources"] == [{"kind": "gpu", "model": "t4", "count": 1}], "the GPU")


class Reports(ServiceTest):
    def test_groups_sums_and_selection(self):
        self.serve('nodes.name = "here"')
        gpus = [{**A100, "count": 4}]
        for name, memory, load in (("n01", 100, 0.5), ("n02", 100.9, 1), ("n03", 101.5, 0)):
            described = inventory(memory_bytes=int(memory * GIB), architecture="aarch64", resources=gpus)
            self.assertEqual(self.admin.report(name, inventory=described, sample=sample(load, 0.23))[0], 204)
        reply = self.admin.filter("<af:CompactResources/><af:NodeStatus/>" + tag("besd:Trait", "aarch64"))
        self.assertEqual(find(reply, "bes:ContainedResource/bes:ResourceName/text()"), ["n01,n02", "n03"])
        group = find(reply, "bes:ContainedResource")[0]
        paths = ["bes:PhysicalMemory", ".//jsdl:CPUArchitectureName", ".//af:GroupTotalProcessorsBusy", ".//@configured"]
        self.assertEqual([text(group, path) for path in paths], [str(100 * GIB), "arm", "1.96", "8"])
        self.assertEqual(text(reply, "besd:MatchedNodes"), "3")
        one = self.admin.filter(tag("af:NodeStatus", perProcessor="true") + tag("besd:NodeName", "n[01,07-09]"))
        self.assertEqual(find(one, ".//af:Utilization/text() | .//af:NodeStatus/@state"), ["Unscheduled", "0.5", "0.23"])
        self.assertEqual(list(self.admin.nodes("compact=free")), ["here"])
        self.assertEqual(list(self.admin.nodes("compact=used")), [])
        self.assertRegex(self.service.bes("nodes", "--compact").stdout, r"n\[01-02\] +2 ")
        self.assertRegex(self.service.bes("nodes", "--cpus", "n01").stdout, r"0 \[#{10} {10}\]  50%")
        self.assertRegex(
            self.service.bes("nodes", "--odd", "n[01-03]").stdout, r"^NODE.*\nn01.*busy but unallocated\nn02.*\n$"
        )

    def test_a_bad_report_names_the_field_and_changes_nothing(self):
        self.serve()
        self.assertEqual(self.admin.report("n", sample=sample(1))[0], 409)
        self.admin.report("n", inventory=inventory(from_the_future=1), sample=sample(0.5))
        before = self.admin.nodes("name=n")
        for field, report in {
            "inventory.processors": {"inventory": inventory(processors=-1)},
            "inventory.traits": {"inventory": inventory(traits=["a\x00"])},
            "sample.processors.utilization": {"inventory": inventory(processors=9), "sample": sample(1.5)},
            "sample.processors": {"sample": sample(0, 0, 0)},
            "sample.memory_free_bytes": {"sample": {"memory_free_bytes": 101 * GIB}},
            "jobs.list.gpus_busy": {"jobs": {"interval_ms": 1, "list": [{"job": "7", "gpus_busy": 42949672}]}},
            "jobs.list": {"jobs": {"interval_ms": 1, "list": [{"job": "7"}, {"job": "7"}]}},
        }.items():
            status, body = self.admin.report("n", **report)
            self.assertEqual((status, field in body.decode()), (400, True), body)
        self.assertEqual(self.admin.http("PUT", "/api/v1/nodes/n", "[" * 100000)[0], 400)
        self.assertEqual(self.admin.report("a,b", inventory=inventory())[0], 400)
        self.assertEqual(self.admin.nodes("name=n"), before)

    def test_a_silent_node_turns_stale_and_can_be_retired(self):
        self.serve("nodes.stale_after_seconds = 0.5")
        self.admin.report("n", inventory=inventory(), sample=sample(0, 0, load_average=0, memory_free_bytes=GIB))
        status = until(lambda: (one := self.admin.nodes()["n"]["status"])["stale"] and one)
        self.assertFalse({"processorsBusy", "loadAverage", "memoryFree", "memoryUsed"} & set(status))
        self.service.restart(15)
        node = self.admin.nodes()["n"]
        self.assertEqual((node["processors"], node["status"]["stale"], "sampledAt" in node["status"]), (2, True, False))
        self.service.bes("admin", "forget-node", "n")
        self.service.restart()
        self.assertNotIn("n", self.admin.nodes())

    def test_the_agent_recovers_by_itself(self):
        self.serve()
        cert, key = self.service.issue("n1", "--node")
        config = self.service.client_settings("agent.toml", 'nodes.traits = ["bigmem"]', cert=cert, key=key)
        self.background(BIN / "bes-agent", "--config", config, "--name", "n1", "--interval", 0.1, stderr=-3)
        for upset in (lambda: None, self.service.restart, lambda: self.admin.http("DELETE", "/api/v1/nodes/n1")):
            upset()
            node = until(lambda: (one := self.admin.nodes().get("n1")) and "processorsBusy" in one["status"] and one)
            self.assertEqual(node["traits"], ["bigmem"])

    def test_the_agent_gives_way_five_times_to_a_slow_handshake_and_then_waits(self):
        self.serve()
        with socket.create_server(("127.0.0.1", 0)) as silent:
            config = self.service.client_settings("agent.toml", endpoint=f"https://127.0.0.1:{silent.getsockname()[1]}/bes")
            self.background(BIN / "bes-agent", "--config", config, "--name", "n1", "--interval", 0.1, stderr=-3)

            def hangs_up_within(seconds):
                with silent.accept()[0] as connection, contextlib.suppress(TimeoutError):
                    connection.settimeout(seconds)
                    return connection.makefile("rb").read().startswith(b"\x16")

            self.assertEqual([hangs_up_within(seconds) for seconds in [15] * 5 + [2]], [True] * 5 + [None])
            # We hung up on the try that waited. After such a failure a rush may come, so the agent gives way again.
            self.assertTrue(hangs_up_within(10))

    def test_once_prints_a_report_that_the_service_takes(self):
        self.serve()
        report = json.loads(run(BIN / "bes-agent", "--once", "--interval", 0.1).stdout)
        self.assertEqual(report["inventory"]["processors"], os.cpu_count())
        self.assertEqual(self.admin.report("n", **report)[0], 204)
