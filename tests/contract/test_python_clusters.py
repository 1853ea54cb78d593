"""The Python package with several clusters. tests/cluster/test_moves.py has its moves."""
import os
import re
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

from support.clusters import REPOSITORY, ClustersTest
from support.python_package import bes
from support.service import SLURM


class PythonClusters(ClustersTest):
    def connect(self, profile="all"):
        return self.enterContext(bes.Client(config=self.config, profile=profile))

    def test_lists_come_from_all_clusters_and_say_which_are_missing(self):
        ids = [self.submit_at(name, "--", "true") for name in ("north", "south")]
        client = self.connect()
        self.assertEqual([job.wait(60).full_id for job in client.jobs(owner="")], ids)
        self.assertEqual([job.full_id for job in self.connect(["south", "east"]).jobs(owner="")], ids[1:])
        self.assertEqual({node.cluster for node in client.nodes()}, set(self.services))
        self.assertEqual({one.cluster for one in client.partitions()}, set(self.services) if SLURM else set())
        self.assertEqual([(row.cluster, row.jobs) for row in client.report(by="user", owner="")], [("north", 1), ("south", 1)])
        self.assertEqual(client.job(ids[1]).state, "Finished")
        with self.assertRaisesRegex(bes.InputError, "for one cluster"):
            client.submit(command=["true"])

        self.services["east"].stop()
        self.services["south"].process.send_signal(signal.SIGSTOP)
        self.addCleanup(self.services["south"].process.send_signal, signal.SIGCONT)
        jobs = client.jobs(owner="")
        self.assertEqual(([job.cluster for job in jobs], set(jobs.missing)), (["north"], {"east", "south"}))
        with self.assertRaisesRegex(bes.Unreachable, "east: "):
            self.connect(["east"]).jobs()

    def test_the_choice_is_that_of_the_command(self):
        client = self.connect()
        (self.here / "input").write_text("x" * 1000)
        self.await_state(self.submit_at("south", "--in", "input", "--", "sleep", "600"), "Running")
        self.fill("east", "--time", "1h")
        offers = client.compare(command=["true"])
        self.assertEqual([offer.cluster for offer in offers], ["north", "south", "east"])
        self.assertGreater(offers[2].verdict.expected_wait_seconds, 0)
        self.assertEqual([one.verdict.when for one in client.fit(cpus=1)], ["now", "now", "later"])
        job = client.submit(anywhere=True, command=["wc", "-c", "input"], inputs=self.here / "input")
        self.assertEqual((job.cluster, job.wait(60).stdout()), ("south", "1000 input\n"))
        for earlier in (job, job.full_id):
            self.assertEqual(client.submit(anywhere=True, command=["true"], after=earlier).cluster, "south")
        with self.assertRaisesRegex(bes.NoCluster, "east: .*north: .*south: "):
            client.submit(anywhere=True, command=["true"], mem="9T")

    def test_threads_take_different_places_and_a_waiting_job_is_withdrawn(self):
        client = self.connect()

        def submit(_):
            return client.submit(anywhere=True, command=["sleep", "600"], exclusive=True)

        with ThreadPoolExecutor() as pool:
            self.assertEqual(sorted(job.cluster for job in pool.map(submit, range(3))), sorted(self.services))
        waiting = submit(3)
        self.assertEqual((waiting.withdraw(), waiting.wait(60).reason), (True, "withdrawn"))

    def test_a_profiles_names_are_used_and_outlast_a_new_login(self):
        self.set_profile("north", project="physics")
        client = self.connect("north")
        self.assertEqual(client.submit(command=["true"]).fields["project"], "physics")
        self.assertEqual(client.submit(command=["true"], project="own").fields["project"], "own")
        ssh = self.here / "ssh"
        remote = f"{self.service.bin}/bes --config {self.service.state}/client.toml"
        ssh.write_text(f"#!/bin/sh\nunset BES_PROFILE\nexec {remote} token create --with-settings\n")
        ssh.chmod(0o755)
        self.enterContext(mock.patch.dict(os.environ, PATH=f"{self.here}:{os.environ['PATH']}", BES_PROFILE="north"))
        self.bes("login", "host")
        self.assertIn('project = "physics"', self.config.read_text())
        self.assertEqual(self.start_in_background(sys.executable, "-B", "-m", "bes", "login", "host").wait(60), 0)
        self.assertIn('project = "physics"', self.config.read_text())

    def test_no_id_is_taken_for_another_clusters(self):
        north = self.connect("north")
        ended = north.submit(command=["true"]).wait(60)
        elsewhere = self.connect("south").submit(command=["true"], hold=True)
        for attempt in (
            lambda: ended.rerun(after=elsewhere),
            lambda: ended.rerun(after=elsewhere.full_id),
            lambda: bes.Executor(north, after=elsewhere),
            lambda: self.connect().submit(command=["true"], after=[ended.id, elsewhere]),
            lambda: north.submit(command=["true"], after=[ended.id, elsewhere]),
        ):
            self.assertRaises(bes.InputError, attempt)
        self.assertRaisesRegex(bes.ServiceError, "cpu", self.connect().fit, cpu=1)
        self.assertEqual({one.verdict.when for one in self.connect().fit(mem="9T")}, {"never"})

    def test_the_manuals_example_prints_what_it_says(self):
        example = re.search("```python\n(.*?)```", (REPOSITORY / "docs/clusters.md").read_text(), re.DOTALL)[1]
        output, errors = self.start_python(example).communicate(timeout=60)
        self.assertEqual(output.splitlines(), re.findall("^# (.*)", example, re.MULTILINE), errors)

    def test_a_plain_service_takes_part_and_is_chosen_last(self):
        self.intercept("east").act_as_plain_service()
        client = self.connect()
        self.assertEqual(client.compare(command=["true"])[-1].cluster, "east")
        self.assertIn("east", {node.cluster for node in client.nodes()})
        for name in ("north", "south"):
            self.bes("--profile", name, "admin", "stop")
        mark = self.here / "<&>"
        job = client.submit(anywhere=True, command=["sh", "-c", 'touch "$MARK"'], env={"MARK": str(mark)}, mem="10M", time="1m")
        self.assertEqual((client.job(job.full_id).wait(60).state, mark.exists()), ("Finished", True))
        self.assertEqual(self.json("status", job.full_id)["activities"][0]["state"], "Finished")
        sleeper = client.submit(anywhere=True, command=["sleep", "600"], cpus=1)
        sleeper.cancel()
        self.assertEqual(sleeper.wait(60).state, "Cancelled")
        with self.assertRaisesRegex(bes.NoCluster, "east: it is not besd, and the job needs hold"):
            client.submit(anywhere=True, command=["true"], hold=True)
