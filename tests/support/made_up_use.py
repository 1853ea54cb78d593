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

    def samples(self):
        by_node = {node: [] for node in self.nodes}
        listing = run("squeue", "-h", "-t", "R", "-o", "%A %j %C %B", check=False)
        for number, name, processors, node in map(str.split, listing.stdout.splitlines()):
            work = self.work.get(name, Work())
            seconds, since = self.used.get(number, (0, time.time()))
            self.used[number] = seconds + BUSY * min(work.threads, int(processors)) * (time.time() - since), time.time()
            sample = {"job": number, "user_ms": int(1000 * self.used[number][0])}
            gpus = {"gpus_used": work.gpus, "gpus_measured": work.gpus, "gpus_busy": work.gpus * work.gpu_busy}
            by_node.get(node, []).append({**sample, "memory_bytes": work.mebibytes << 20, **gpus})
        return by_node

    def report_all(self):
        while not self.stopping.wait(INTERVAL):
            for node, samples in self.samples().items():
                if node in self.silent:
                    continue
                jobs = {"interval_ms": 1000, "sees_gpu_users": True, "list": sorted(samples, key=lambda one: one["job"])}
                try:
                    self.client.report(node, inventory={}, sample={}, jobs=jobs)
                except OSError:
                    self.client.connection.close()  # The service is being restarted.
