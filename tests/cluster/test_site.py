"""What is available is what Slurm would start, and besd says what Slurm knows."""
import json
import re

from support.service import ME, as_account, needs_accounts, run
from support.slurm import CLUSTER, SlurmTest, in_slurm, on
from support.soap import exactly, find, job, tag, text, until

PARTITIONS = """PartitionName=debug Nodes=small MaxTime=10 DefaultTime=5 MaxNodes=1 DefMemPerCPU=100
PartitionName=long Nodes=big
PartitionName=off Nodes=gpua State=DOWN"""
CLOUD = "SuspendProgram=/bin/true\nResumeProgram=/bin/true\nSuspendTime=86400\nSuspendExcParts=main\n"


class SiteTest(SlurmTest):
    def fit(self, *options):
        verdict = json.loads(self.service.bes("--json", "fit", *options, check=False).stdout)["verdict"]
        return verdict["when"], {one["constraint"] for one in verdict["failed"]} - {"partition", "host"}

    def reserve(self, name, *options):
        run("scontrol", "create", "reservation", f"Reservation={name}", "Duration=60", "Users=daemon", *options)
        self.addCleanup(run, "scontrol", "delete", f"Reservation={name}")

    def available(self, node, client=None):
        return (client or self.admin).nodes()[node]["status"]["processorsAvailable"]

    def resources(self, node):
        return {(one["kind"], one.get("model")): one for one in self.admin.nodes()[node]["status"]["resources"]}

    def problems(self):
        result = self.service.besd("check", check=False)
        problems = [line for line in result.stdout.splitlines() if line.startswith("PROBLEM")]
        self.assertEqual(result.returncode != 0, bool(problems), result.stdout + result.stderr)
        return "\n".join(problems)


class Availability(SiteTest):
    def test_reservations(self):
        self.reserve("course", "Nodes=small", "StartTime=now")
        self.reserve("part", "Nodes=big", "CoreCnt=4", "StartTime=now")
        self.reserve("soon", "Nodes=gpua", "StartTime=now+30minutes")
        self.serve()
        self.assertEqual([self.available(node) for node in ("small", "big", "gpua")], [0, 20, 16])
        self.assertIn("course", self.admin.nodes()["small"]["status"]["reason"])
        self.assertEqual(self.fit("--hosts", "small"), ("later", {"reservation"}))
        self.assertEqual(self.fit("--hosts", "gpua", "--time", "2h"), ("later", {"reservation"}))
        self.assertEqual(self.fit("--hosts", "gpua", "--time", "5m"), ("now", set()))
        self.assertEqual(self.start(on("gpua"), application=tag("posix:WallTimeLimit", 300))["nodes"], "gpua")

    def test_partitions_and_their_limits(self):
        self.configure(PARTITIONS)
        self.serve()
        self.assertEqual(self.fit("--partition", "debug", "--time", "5m"), ("now", set()))
        self.assertEqual(self.fit("--partition", "debug", "--time", "5h"), ("never", {"time-limit"}))
        self.assertEqual(self.fit("--partition", "debug,long", "--time", "5h")[0], "now")
        self.assertEqual(self.fit("--partition", "off"), ("later", {"partition-state"}))
        self.assertEqual(self.admin.get("/api/v1/nodes?fits=partition:debug,time:5h")["verdict"]["when"], "never")
        self.assertEqual(list(self.admin.nodes("partition=debug,long")), ["big", "small"])
        self.assertRegex(self.service.bes("nodes", "--partition", "long").stdout, r"^NODE.*\nbig .*\n$")

        listed = self.admin.get("/api/v1/partitions")["partitions"]
        self.assertEqual(json.loads(self.service.bes("--json", "partitions").stdout)["partitions"], listed)
        in_soap = find(self.admin.filter("<besd:Partitions/>"), "besd:PartitionStatus")
        spelt = [{key: json.dumps(value).strip('"') for key, value in one.items()} for one in listed]
        self.assertEqual([dict(one.attrib) for one in in_soap], spelt)
        debug = next(one for one in listed if one["name"] == "debug")
        expected = {"maxSeconds": 600, "defaultSeconds": 300, "maxNodes": 1, "defaultMemoryPerProcessor": 100 << 20}
        self.assertEqual({key: debug[key] for key in expected}, expected)
        self.assertRegex(self.service.bes("partitions").stdout, r"main\* +Up +yes +4 +60 +60 (.|\n)*off +Down +yes +1 +16 +0 ")

        wide = exactly("TotalCPUCount", 12)
        for names in (tag("besd:Partition", "debug,long"), tag("besd:Partition", "long") + tag("besd:Partition", "debug")):
            self.assertEqual(self.admin.output(job("printenv", "SLURM_JOB_PARTITION", resources=wide + names)), b"long\n")

    @needs_accounts
    def test_a_partition_that_is_closed_to_the_caller(self):
        self.configure("PartitionName=own Nodes=big AllowGroups=user1", lambda text: text.replace("=small,big,", "=small,"))
        self.serve(several_accounts=True)
        ann, bob = self.service.user("user1"), self.service.user("user2")
        self.assertEqual([self.available("big", client) for client in (ann, bob, ann)], [24, 0, 24])
        verdicts = [client.get("/api/v1/nodes?fits=partition:own")["verdict"]["when"] for client in (ann, bob)]
        self.assertEqual(verdicts, ["now", "never"])
        # Slurm 22.05 refuses such a job, and later releases let it wait.
        id = bob.submit(job("true", resources=tag("besd:Partition", "own")))
        if run("sbatch", "-p", "own", "--wrap=true", check=False, cwd="/", **as_account("user2")).returncode:
            self.assertEqual(bob.wait(id)[2], "start-failed")
        else:
            until(lambda: "Slurm: " in bob.reason(id) and "not yet" not in bob.reason(id), "Slurm's reason")
            self.assertEqual(bob.status(id)[0], "Pending")

    def test_specialised_cores_and_memory(self):
        self.configure(change=lambda text: text.replace("Weight=10 ", "Weight=10 CpuSpecList=0-1 MemSpecLimit=4096 "))
        self.serve()
        status = self.admin.nodes()["small"]["status"]
        self.assertEqual((status["processorsAvailable"], status["memoryUnallocated"]), (6, 12 << 30))
        self.assertEqual(self.start(on("small") + exactly("IndividualPhysicalMemory", 12 << 30))["nodes"], "small")

    def test_with_no_default_a_job_needs_all_of_a_nodes_memory(self):
        self.configure(change=lambda text: text.replace("DefMemPerCPU=512\n", ""))
        self.serve()
        self.start(on("small") + exactly("IndividualPhysicalMemory", 100 << 20))
        self.assertEqual(self.fit("--hosts", "small"), ("later", {"memory"}))
        self.assertEqual(self.fit("--hosts", "small", "--mem", "1G"), ("now", set()))

    def test_a_name_for_two_models_takes_the_one_whose_nodes_hold_the_job(self):
        def rename(text):
            return re.sub(r"(?<=[:=])(a100|t4)\b", lambda found: {"a100": "a100_40gb", "t4": "a100_80gb"}[found[1]], text)

        self.configure(change=lambda text: rename(text).replace("RealMemory=49152", "RealMemory=99000"), gres=rename)
        self.serve()
        gpu = tag("besd:Resource", 1, kind="gpu", model="a100")
        self.assertEqual(self.start(gpu + exactly("IndividualPhysicalMemory", 80 << 30))["nodes"], "gpub")

    def test_a_gpu_is_given_whole_or_in_shards(self):
        self.configure(
            change=lambda text: text.replace("Types=gpu", "Types=gpu,shard").replace("a100:4", "a100:4,shard:16"),
            gres=lambda text: text + "NodeName=gpua Name=shard Count=16\n",
        )
        self.serve()
        self.start(tag("besd:Resource", 1, kind="gpu", model="a100"))
        self.start(tag("besd:Resource", 3, kind="shard"))
        available = {kind: one["available"] for (kind, _), one in self.resources("gpua").items()}
        self.assertEqual(available["gpu"], 2)
        self.assertIn(available["shard"], (8, 9))  # 22.05 does not say how many of a GPU's shards are left.
        self.assertEqual([self.fit("--gpu", f"a100:{count}")[0] for count in (2, 3)], ["now", "later"])

    def test_detected_gpu_names_are_joined_to_the_probes(self):
        long_name = "nvidia_a100-sxm4-40gb"
        self.configure(
            change=lambda text: text.replace("gpu:a100", "gpu:" + long_name),
            gres=lambda text: text.replace("Type=a100", "Type=" + long_name),
        )
        self.serve()
        probed = {"kind": "gpu", "model": "a100"}
        sample = {"resources": [{**probed, "utilization": 0.5}]}
        self.admin.report("gpua", inventory={"resources": [{**probed, "count": 4}]}, sample=sample)
        self.assertEqual(self.start(tag("besd:Resource", 1, kind="gpu", model="a100"))["nodes"], "gpua")
        gpus = self.resources("gpua")["gpu", long_name]
        self.assertEqual((gpus["available"], gpus["utilization"]), (3, 0.5))


class NeverRefusingWhatSlurmWouldRun(SiteTest):
    def test_hidden_nodes_and_odd_names_at_ten_thousand_nodes(self):
        many = "x[1000-1199]c[0-4]s[0-9]b0n[0]"
        nodes = f"NodeName={many} Port=17999 State=CLOUD RealMemory=999\nPartitionName=cloud Nodes={many}"
        self.configure(CLOUD + nodes)
        self.serve()
        self.assertEqual(self.admin.output(job("printenv", "SLURMD_NODENAME", resources=on("gpub"))), b"gpub\n")
        id = self.admin.submit(job("true", resources=tag("besd:Partition", "cloud") + on("x1007c3s1b0n0")))
        self.assertEqual(until(lambda: in_slurm(self.local_id(id), "NodeList"), "the node to be given"), "x1007c3s1b0n0")
        run("scontrol", "update", "NodeName=x1007c3s1b0n0", "State=DOWN", "Reason=never-boots")

    def test_a_node_that_has_never_booted_may_be_of_any_kind(self):
        node = "NodeName=c1 Port=17999 State=CLOUD RealMemory=999\nPartitionName=cloud Nodes=c1"
        self.configure(CLOUD + "PrivateData=cloud\n" + node)
        self.serve()
        kind = tag("jsdl:CPUArchitecture", tag("jsdl:CPUArchitectureName", "parisc"))
        id = self.admin.submit(job("true", resources=kind + tag("besd:Partition", "cloud")))
        self.await_reason(id, "being made ready")
        run("scontrol", "update", "NodeName=c1", "State=DOWN", "Reason=never-boots")

    def test_a_job_that_the_site_sends_to_another_partition(self):
        self.configure("PartitionName=gpu Nodes=gpua", lambda text: text.replace("big,gpua,", "big,"))
        self.serve_wrapped(sbatch='case "$*" in *--gres*) exec $REAL -p gpu "$@";; esac; exec $REAL "$@"')
        self.assertEqual(self.start(tag("besd:Resource", 1, kind="gpu", model="a100"))["nodes"], "gpua")

    @needs_accounts
    def test_private_nodes_and_partitions(self):
        self.configure("PrivateData=nodes,partitions")
        self.serve(several_accounts=True)
        ann = self.service.user("user1")
        self.assertEqual(ann.output(job("echo", "ran", resources=exactly("TotalCPUCount", 30))), b"ran\n")
        for route in ("nodes", "partitions"):
            status, body = ann.http("GET", f"/api/v1/{route}")
            self.assertEqual((status, b"besd check" in body), (503, True))
        self.assertRegex(self.problems(), "(?s)PrivateData=nodes.*adminlevel=operator.*PrivateData=partitions")


class WhatSlurmKnows(SiteTest):
    def test_why_a_node_is_drained_by_whom_and_since_when(self):
        run("scontrol", "update", "NodeName=big", "State=DRAIN", "Reason=fan [2] <broken>")
        self.addCleanup(run, "scontrol", "update", "NodeName=big", "State=RESUME")
        self.serve()
        status = self.admin.nodes()["big"]["status"]
        self.assertEqual((status["reason"], status["reasonBy"]), ("fan [2] <broken>", ME))
        in_soap = find(self.admin.filter(tag("besd:NodeName", "big") + "<af:NodeStatus/>"), ".//*[@reasonBy]")[0]
        self.assertEqual(in_soap.get("reasonSince"), status["reasonSince"])
        self.assertIn(f"fan [2] <broken> ({ME}, since {status['reasonSince']})", self.service.bes("nodes").stdout)

    def test_why_names_the_short_resource_and_the_estimated_start(self):
        self.configure("SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,bf_interval=1")
        self.serve()
        gpu = tag("besd:Resource", 1, kind="gpu", model="v100")
        hour = tag("posix:WallTimeLimit", 3600)
        self.start(gpu, application=hour)
        id = self.admin.submit(job("true", resources=gpu, application=hour))
        estimate = until(lambda: self.admin.summary(id).get("estimatedStart"), "Slurm's estimate")
        why = f"later .*too few gpu:v100 available.*\n.*expected wait: .*\n.*start: {estimate} .in 59m"
        self.assertRegex(self.service.bes("why", id).stdout, why)
        self.assertEqual(text(self.admin.filter(tag("besd:Why", id)), ".//besd:Failed[@lasting='false']/@resource"), "gpu:v100")
        self.assertEqual(self.admin.get(f"/api/v1/nodes?why={id}")["verdict"]["when"], "later")

    def test_why_never_says_now_of_a_job_that_waits(self):
        self.serve_wrapped(sbatch='exec $REAL --begin=now+1hour "$@"')
        id = self.admin.submit(job("true"))
        self.await_reason(id, "BeginTime")
        self.assertIn("it fits: later (4 nodes that could hold it once", self.service.bes("why", id).stdout)

    def test_a_project_that_will_not_reach_the_accounting_is_reported(self):
        for settings, is_reported in (("", True), ('backend.project = "account"', False)):
            self.serve(settings)
            said = self.service.bes("run", "--project", "physics", "--", "true").stderr
            self.assertEqual("will not reach Slurm's accounting" in said, is_reported, said)


class Check(SiteTest):
    def test_a_sound_site_has_no_problem(self):
        self.configure("NodeName=later Port=17999 State=FUTURE\nPartitionName=planned Nodes=later")
        self.serve()
        self.assertEqual(self.problems(), "")
        self.assertIn("Slurm would take a job", self.service.besd("check").stdout)

    def test_a_second_srun_is_found_and_parallel_jobs_do_not_use_it(self):
        (CLUSTER / "other").mkdir()
        self.script("other/srun", "echo slurm 19.05.5; [ $1 = --version ]")
        self.serve(f'jobs.path = "{CLUSTER}/other:/usr/bin:/bin"')
        self.assertRegex(self.problems(), "second srun.*first in jobs.path")
        parallel = tag("posix:Executable", "echo") + tag("spmd:NumberOfProcesses", 2) + tag("spmd:SPMDVariation", "x/OpenMPI")
        definition = job().replace("<jsdl:Application>", "<jsdl:Application>" + tag("spmd:SPMDApplication", parallel))
        self.assertEqual(self.admin.output(definition), b"\n\n")

    def test_hidden_cloud_nodes_are_found(self):
        if not run("sbatch", "--version").stdout.split()[1].startswith("22."):
            self.skipTest("later releases do not hide them")
        self.configure(CLOUD + "NodeName=c[1-2] Port=17999 State=CLOUD\nPartitionName=cloud Nodes=c[1-2]")
        self.serve()
        self.assertRegex(self.problems(), r"hides 2 nodes.*c\[1-2\].*add cloud to PrivateData")
