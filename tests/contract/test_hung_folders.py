"""A file server that is away is named, and holds up only the jobs that need it. tests/release meets a real one."""
import os

from support.service import ServiceTest, run
from support.soap import ROOT, job, until


class HungFolder(ServiceTest):
    def setUp(self):
        self.prepare('jobs.folder = "shared"\n')
        self.jobs = self.service.folder / "shared"
        self.jobs.mkdir()
        self.away = self.service.folder / "away"
        library = self.service.folder / "odd.so"
        names = (f'-DHANGING="{self.jobs}"', f'-DWHILE_EXISTS="{self.away}"')
        run("cc", "-shared", "-fPIC", *names, "-o", library, ROOT / "tests/support/odd_file_system.c")
        self.service.environment = {**os.environ, "LD_PRELOAD": str(library)}

    def is_up(self):
        metrics = self.admin.http("GET", "/metrics")[1].decode()
        return f'besd_folder_up{{folder="{self.jobs}"}} 0' not in metrics

    def test_it_is_named_everywhere_and_jobs_go_on_afterwards(self):
        self.away.touch()
        self.service.start()
        checked = self.service.besd("check", check=False, env=self.service.environment)
        self.assertEqual(checked.returncode, 1)
        self.assertIn(f"PROBLEM  jobs.folder {self.jobs} hangs", checked.stdout)
        until(lambda: not self.is_up(), "the metric")
        until(lambda: f"the folder {self.jobs}" in self.service.log(), "the log")

        waiting, cancelled = (self.admin.submit(job("echo", "ran")) for _ in range(2))
        until(lambda: f"waiting for the folder {self.jobs}," in self.admin.reason(waiting), "the reason")
        self.assertIn(str(self.jobs), self.service.bes("why", waiting).stdout)
        self.assertEqual(self.admin.terminate(cancelled), "true")
        self.assertEqual((self.admin.status(waiting)[0], list(self.jobs.iterdir())), ("Pending", []))

        self.away.unlink()
        self.assertEqual((self.admin.wait(waiting)[0], self.admin.read(waiting)), ("Finished", b"ran\n"))
        self.assertEqual(self.admin.status(cancelled)[0], "Cancelled")
        self.assertTrue(self.is_up())
