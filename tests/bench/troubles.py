"""How long one account waits beside another's trouble, with the default poll of 5 s."""
import contextlib
import statistics
import time

from bench.tools import row
from support.pressure import HungFolder
from support.service import run
from support.slurm import CLUSTER, SlurmTest, restart_with
from support.soap import exactly, job, until

RUNS = 5
WIDE = job("sleep", "600", resources=exactly("TotalCPUCount", 24))


def seconds(action):
    began = time.monotonic()
    assert action()
    return time.monotonic() - began


class Site(SlurmTest):
    def __enter__(self):
        self.serve_wrapped(
            options={"several_accounts": True, "poll": 5},
            sbatch='while [ -e hang ]; do sleep 0.1; done; exec $REAL "$@"',
        )
        self.ann, self.bob = self.service.user("user1"), self.service.user("user2")
        self.running = [self.bob.submit(job("sleep", "600")) for _ in range(RUNS)]
        for id in self.running:
            self.bob.wait(id, "Running")
        return self

    def __exit__(self, *error):
        (self.service.folder / "hang").unlink(missing_ok=True)
        self.doCleanups()

    def report(self, name, times):
        row(name + " (ms): median, worst", 1000 * statistics.median(times), 1000 * max(times))

    def time_cancels(self, name):
        self.report(name, [seconds(lambda: self.bob.terminate(id) == "true") for id in self.running])

    def reach_slurm(self):
        id = self.bob.submit(job("true"))
        return until(lambda: "localId" in self.bob.summary(id))


with Site() as site:
    (site.service.folder / "hang").touch()
    for client in (site.ann, site.bob):
        client.submit(WIDE)
    site.time_cancels("A cancel beside a hung sbatch")

with Site() as site:
    stuck = site.ann.submit(job("sleep", "600"))
    site.ann.wait(stuck, "Running")
    own = next(folder for folder in (site.service.folder / "jobs").iterdir() if folder.owner() == "user1")
    with contextlib.closing(HungFolder(own)):
        run("scancel", site.ann.summary(stuck)["localId"])
        site.ann.submit(job("true"))
        site.time_cancels("A cancel beside another account's hung folder")

with Site() as site:
    (site.service.folder / "hang").touch()
    for _ in range(5000):
        site.ann.submit(WIDE)
    (site.service.folder / "hang").unlink()
    site.report("A job reaches Slurm beside 5,000 waiting submits", [seconds(site.reach_slurm) for _ in range(RUNS)])

restart_with((CLUSTER / "etc/slurm.conf").read_text() + "MaxJobCount=20\n")
with Site() as site:
    last = [site.ann.submit(WIDE) for _ in range(100)][-1]
    until(lambda: "queue is full" in site.ann.reason(last))
    site.time_cancels("A cancel beside a full queue")
