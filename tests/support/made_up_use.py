"""Reports for a test cluster's nodes, as their agents would send them, with use that a test chooses.

Slurm and its jobs are real. The counters are made up, so that the load on the test's machine does not matter.
"""
import threading
import time
from dataclasses import dataclass

from .service import run

INTERVAL = 0.25
BUSY = 0.9  # Of each thread. It leaves room on both sides for a report that comes late.


@dataclass
class Work:
    """What a program does, on its job's first node. It keeps no more processors busy than the job has."""

    threads: float = 1
    mebibytes: int = 50
    gpus: int = 0
    gpu_busy: float = 0.9


class MadeUpAgents:
    """`work` is by job name. `silent` has the nodes that do not report."""

    def __init__(self, test, nodes=("small", "big", "gpua", "gpub")):
        self.work, self.silent, self.nodes, self.used, self.stopping = {}, set(), nodes, {}, threading.Event()
        self.client = test.service.client(test.service.settings["cert"], test.service.settings["key"])
        thread = threading.Thread(target=self.report_all)
        thread.start()
        test.addCleanup(thread.join)
        test.addCleanup(self.stopping.set)

    def running_jobs(self):
        by_node = {node: [] for node in self.nodes}
        listing = run("squeue", "-h", "-t", "R", "-o", "%A %j %C %B", check=False)
        for number, name, processors, node in sorted(map(str.split, listing.stdout.splitlines())):
            by_node.get(node, []).append((number, self.work.get(name, Work()), int(processors)))
        return by_node

    def sample(self, number, work, processors):
        """The service dates a report as it comes, so a counter is read only just before it is sent."""
        now = time.monotonic()
        seconds = 0
        if number in self.used:
            before, since = self.used[number]
            seconds = before + BUSY * min(work.threads, processors) * (now - since)
            self.used[number] = seconds, now
        gpus = {"gpus_used": work.gpus, "gpus_measured": work.gpus, "gpus_busy": work.gpus * work.gpu_busy}
        return {"job": number, "user_ms": int(1000 * seconds), "memory_bytes": work.mebibytes << 20, **gpus}

    def report_all(self):
        while not self.stopping.wait(INTERVAL):
            for node, running in self.running_jobs().items():
                if node in self.silent:
                    continue
                jobs = {"interval_ms": 1000, "sees_gpu_users": True, "list": [self.sample(*one) for one in running]}
                try:
                    self.client.report(node, inventory={}, sample={}, jobs=jobs)
                except OSError:
                    self.client.connection.close()  # The service is being restarted.
                # Work begins only after the first report, so a late one cannot make a job look busier than it is.
                for number, _, _ in running:
                    self.used.setdefault(number, (0, time.monotonic()))
