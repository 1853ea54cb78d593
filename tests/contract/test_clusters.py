"""Several services as one: asking them all, ids with their clusters, and choosing where a job goes."""
import csv
import signal
import unittest
import unittest.mock

from support.clusters import ClustersTest
from support.service import ME, SLURM
from support.soap import until

SLEEP = ("--", "sleep", "600")


class Asking(ClustersTest):
    def test_tables_gain_a_column_and_json_a_field(self):
        jobs = [self.submit_at(name, "--name", name[::-1], "--", "true") for name in ("south", "north", "south")]
        waited = self.bes("--profile", "all", "wait", "--mine").stdout.splitlines()
        self.assertEqual([line.split()[:3] for line in waited][0], ["CLUSTER", "ID", "STATE"])
        self.assertEqual({"@".join(line.split()[1::-1]) for line in waited[1:]}, set(jobs))

        def listed(*options, profile="all"):
            answer = self.json("--profile", profile, "jobs", "--mine", *options)
            return [f"{job['id']}@{job['cluster']}" for job in answer["activities"]]

        self.assertEqual(sorted(listed()), sorted(jobs))
        self.assertEqual(listed(profile="north,east"), [jobs[1]])
        self.assertEqual(listed("--sort=-name", "--limit", "2"), [jobs[2], jobs[0]])
        counts = self.bes("--profile", "all", "jobs", "--mine", "--count").stdout.split()
        self.assertEqual(counts, "CLUSTER JOBS east 0 north 1 south 2".split())
        for command, items in (("nodes", "nodes"), ("fit", "nodes"), *([("partitions", "partitions")] if SLURM else [])):
            self.assertEqual({item["cluster"] for item in self.json("--profile", "all", command)[items]}, set(self.services))
            self.assertEqual(self.bes("--profile", "all", command).stdout.split()[0], "CLUSTER")
        report = ("--profile", "all", "report", "--mine")
        self.assertEqual({row["cluster"]: row["jobs"] for row in self.json(*report)["rows"]}, {"north": 1, "south": 2})
        rows = csv.DictReader(self.bes(*report, "--csv").stdout.splitlines())
        self.assertEqual([(row["cluster"], row["jobs"]) for row in rows], [("north", "1"), ("south", "2")])

    def test_a_service_that_is_down_or_slow_is_named_and_the_answer_is_partial(self):
        job = self.submit_at("north", *SLEEP)
        self.services["east"].stop()
        self.services["south"].process.send_signal(signal.SIGSTOP)
        self.addCleanup(self.services["south"].process.send_signal, signal.SIGCONT)
        commands = (("jobs",), ("nodes",), ("partitions",), ("fit",), ("report",), ("cancel", "--mine"), ("wait", "--mine"))
        for command in [self.start_bes("--profile", "all", *words) for words in commands]:
            errors = command.communicate(timeout=30)[1]
            self.assertEqual(command.returncode, 3, (command.args, errors))
            self.assertRegex(errors, "bes: east: .*\nbes: south: no answer within")
        self.assertEqual(self.summary(job)["state"], "Cancelled")
        answer = self.json("--profile", "north,east", "jobs", "--mine", check=False)
        self.assertEqual((answer["partial"], len(answer["activities"])), (True, 1))
        self.assertEqual([one["cluster"] for one in answer["clusters"] if "error" in one], ["east"])
        nothing = self.bes("--json", "--profile", "east,", "jobs", check=False)
        self.assertEqual((nothing.returncode, "activities" in nothing.stdout), (1, False))

    def test_any_command_takes_an_id_with_its_cluster(self):
        north = self.submit_at("north", "--fresh", "--", "sh", "-c", "echo north | tee 2@x.png")
        south = self.submit_at("south", "--hold", "--", "echo", "south")
        self.assertEqual(self.bes("update", south, "--name", "new").stdout, f"{south} updated\n")
        self.assertIn(f"{south} is Pending", self.bes("why", south).stdout)
        self.assertEqual(self.bes("release", south).stdout, f"{south} released\n")
        self.assertEqual([job["cluster"] for job in self.json("wait", south, north)["activities"]], ["south", "north"])
        self.assertEqual(self.bes("logs", south, north).stdout, "south\nnorth\n")
        self.assertEqual(self.bes("get", north, "2@x.png").stdout, "2@x.png\n")
        for command in ("status", "show", "usage", "rm"):
            self.bes(command, south)
        self.assertRegex(self.bes("rerun", south).stdout, r"^\d+@south\n$")
        array = self.submit_at("east", "--array", "1-2", "--", "true")
        self.assertEqual(self.bes("jobs", "--array", array, "--count").stdout, "2\n")
        self.assertRefused("there is no profile 'west'; the settings have: east, north, south", "status", "1@west")
        self.assertRefused("say whose 1 is, as in 1@", "--profile", "all", "cancel", "1")
        self.assertRefused("this command is for one cluster", "--profile", "all", "submit", "--", "true")
        self.assertRefused("east: there is no job 99999", "wait", "99999@east")

    def test_an_id_leads_only_to_its_true_successor(self):
        other = self.submit_at("south", *SLEEP)
        for moved_to, words in ((other, "does not have it"), ("slurm:1@south", "has moved to"), ("1@west", "has moved to")):
            job = self.submit_at("north", "--hold", "--", "true")
            self.service.admin.api("POST", f"activities/{job.split('@')[0]}/withdraw", {"movedTo": moved_to})
            self.assertRefused(words, "cancel", job)
        self.assertEqual(self.json("status", job)["activities"][0]["movedTo"], "1@west")
        self.assertNotIn("cancelRequested", self.summary(other))


class Choosing(ClustersTest):
    def place(self, *arguments):
        return self.submit("--anywhere", *arguments).split("@")[1]

    def test_a_free_cluster_is_chosen_and_else_the_shortest_wait(self):
        self.fill("east", "--time", "3h")
        self.fill("north", "--time", "1h")
        result = self.bes("submit", "--anywhere", "--", "true")
        self.assertRegex(result.stdout, r"^\d+@south\n$")
        self.assertRegex(result.stderr, r"^bes: chose south: the job fits now, .*; at north, the job would wait about .*\n$")
        self.bes("wait", result.stdout.strip())
        self.fill("south", "--time", "2h")
        table = self.bes("submit", "--anywhere", "--dry-run", "--name", "work", "--", "true").stdout.splitlines()
        self.assertEqual([line.split()[:2] for line in table[1:]], [[name, "later"] for name in ("north", "south", "east")])
        self.assertEqual((table[1].split()[-1], self.copies()), ("chosen", {}))
        self.assertEqual(self.place("--", "true"), "north")

    def test_a_cluster_with_the_inputs_comes_before_one_with_less_load(self):
        for option, name in (("--in", "north"), ("--data", "south")):
            (self.here / name).write_text(name * 1000)
            self.await_state(self.submit_at(name, option, name, *SLEEP), "Running")
        self.assertEqual(self.json("submit", "--anywhere", "--dry-run", "--", "true")["cluster"], "east")
        self.assertEqual(self.place("--in", "north", "--", "true"), "north")
        self.assertEqual(self.place("--data", "south", "--", "true"), "south")

    def test_jobs_in_quick_succession_or_at_once_take_different_places(self):
        self.assertEqual(sorted(self.place("--exclusive", *SLEEP) for _ in range(3)), sorted(self.services))
        self.bes("--profile", "all", "cancel", "--mine")
        until(lambda: all(service.admin.nodes("compact=free") for service in self.services.values()), "the jobs to go")
        commands = [self.start_bes("submit", "--anywhere", "--exclusive", *SLEEP) for _ in range(3)]
        self.assertEqual(sorted(command.communicate()[0].strip().split("@")[1] for command in commands), sorted(self.services))

    def test_a_job_goes_to_the_cluster_of_the_job_that_it_depends_on(self):
        first = self.submit_at("south", "--fresh", "--hold", "--", "sh", "-c", "echo 7 >result")
        second = self.submit("--anywhere", "--in-from", f"{first}:result", "--", "cat", "result")
        third = self.submit("--after", second, "--", "true")
        self.assertEqual([job.split("@")[1] for job in (second, third)], ["south", "south"])
        other = self.submit_at("east", "--", "true")
        self.assertRefused("are apart", "submit", "--anywhere", "--after", f"{first},{other}", "--", "true")
        self.assertRefused("say whose 1 is", "submit", "--anywhere", "--after", "1", "--", "true")
        self.assertRefused("use --after", "submit", "--anywhere", "--dependency", "afterok:1", "--", "true")
        self.bes("release", first)
        self.bes("wait", third)
        self.assertEqual(self.bes("logs", second).stdout, "7\n")

    def test_a_cluster_that_is_down_or_refuses_is_passed_over_with_the_reason(self):
        self.services["east"].stop()
        self.bes("--profile", "north", "admin", "stop")
        result = self.bes("run", "--anywhere", "--", "sh", "-c", "echo ran; exit 7", check=False)
        self.assertEqual((result.returncode, result.stdout), (7, "ran\n"))
        for words in ("passed over east: ", "passed over north: an administrator has stopped", "@south ended as Failed"):
            self.assertIn(words, result.stderr)
        result = self.assertRefused("no cluster can take the job", "submit", "--anywhere", "--mem", "9T", "--", "true")
        self.assertRegex(result.stderr, "passed over south: .*too little memory")

    def test_a_secret_goes_only_to_the_chosen_cluster(self):
        south = self.services["south"]
        south.config.write_text(south.config.read_text() + "staging.allow_loopback = true\n")
        south.restart()
        until(lambda: south.admin.api("GET", "nodes?compact=free")[1].get("nodes"), "nodes")
        self.fill("east")
        self.fill("north")
        relay = self.intercept("north")
        self.enterContext(unittest.mock.patch.dict("os.environ", SECRET="sesame"))
        self.assertEqual(self.bes("run", "--anywhere", "--env", "SECRET", "--", "printenv", "SECRET").stdout, "sesame\n")
        self.assertEqual(relay.asked, ["PreviewActivity"])
        jsdl = self.bes("submit", "--print-jsdl", "--", "true").stdout
        source = "<jsdl:Source><jsdl:URI>ftp://ann:sesame@127.0.0.1:1/f</jsdl:URI></jsdl:Source>"
        staging = f"<jsdl:DataStaging><jsdl:FileName>f</jsdl:FileName>{source}</jsdl:DataStaging>"
        jsdl = jsdl.replace("</jsdl:JobDescription>", staging + "</jsdl:JobDescription>")
        self.assertEqual(self.json("submit", "--anywhere", "--dry-run", "-", input=jsdl)["cluster"], "south")
        fields = {"jsdl": jsdl, "stdin": "sesame", "caller": {"env": {"SECRET": "sesame"}}}
        self.assertEqual(self.start_python(f"print(bes.Client().compare(**{fields})[0].cluster)").communicate()[0], "south\n")
        self.assertEqual(sum(b"ftp://ann" in body for body in relay.bodies), 2, relay.asked)
        self.assertNotIn(b"sesame", b"".join(relay.bodies))

    def test_a_plain_service_takes_part_and_is_chosen_last(self):
        self.intercept("east").act_as_plain_service()
        self.fill("north")
        self.fill("south")
        self.assertIn(self.place("--", "true"), ("north", "south"))
        self.assertIn("east", {node["cluster"] for node in self.json("--profile", "all", "nodes")["nodes"]})
        self.assertRegex(self.bes("--profile", "all", "fit").stdout, r"east +unknown")
        for name in ("north", "south"):
            self.bes("--profile", name, "admin", "stop")
        job = self.submit("--anywhere", "--", "true")
        self.assertRegex(job, "^ref:.*@east$")
        self.assertEqual(self.json("wait", job)["activities"][0]["state"], "Finished")
        self.assertRefused("passed over east: it has too few processors", "submit", "--anywhere", "--cpus", "9999", "--", "true")
        self.assertRefused("east: it is not besd, and the job needs", "submit", "--anywhere", "--hold", "--", "true")


@unittest.skipUnless(SLURM, "only Slurm has partitions, and refuses a job after besd has taken it")
class SiteNames(ClustersTest):
    def test_one_script_runs_on_each_cluster_under_its_names(self):
        (self.here / "job.sh").write_text("#!/bin/sh\n#SBATCH -p north -A mine\necho $SLURM_JOB_PARTITION $SLURM_JOB_ACCOUNT\n")
        self.set_profile("south", partition="south-b", project="physics")
        result = self.bes("--profile", "east,south", "run", "--anywhere", "job.sh")
        self.assertEqual(result.stdout, "south-b physics\n")
        self.assertRegex(result.stderr, "passed over east: there is no partition 'north' here")
        self.assertIn("the profile's partition 'south-b' takes the place of the script's 'north'", result.stderr)
        self.assertEqual(self.bes("--profile", "south", "run", "-p", "south", "-A", "own", "job.sh").stdout, "south own\n")

    def test_a_job_that_slurm_refuses_goes_on_to_the_next_cluster(self):
        self.set_profile("east", partition="nowhere")
        self.fill("north")
        (self.here / "job.sh").write_text("#!/bin/sh\n#SBATCH -J work --reservation=none\ntrue\n")
        for _ in range(2):
            self.assertRefused("no cluster can take the job", "submit", "--anywhere", "--key", "refused", "job.sh")
        self.slurm("south", "scontrol", "create", "reservation=none", "start=now", "duration=5", "nodes=ALL", f"users={ME}")
        self.set_profile("east", partition="east")
        until(lambda: not self.services["south"].admin.nodes("compact=free"), "the reservation")
        self.bes("--profile", "north", "admin", "stop")
        for key, options in (("one", ()), ("many", ("--array", "1"))):
            command = ("submit", "--anywhere", "--key", key, *options, "job.sh")
            result = self.bes(*command)
            self.assertRegex(result.stderr, "passed over east: .*reservation")
            self.assertRegex(result.stdout, "@south")
            self.bes("wait", result.stdout.strip())
            self.assertEqual(self.bes(*command).stdout, result.stdout)
