"""What 500 followers of silent jobs cost the service, and how soon they show new output."""
import os
import random
import statistics
import subprocess
import time
from contextlib import closing

from bench.tools import processor_seconds, row
from support.service import Service, run
from support.soap import exactly, shell

FOLLOWERS = 500
SECONDS = 60


def measure(service, followers):
    bes = (service.bin / "bes", "--config", service.state / "client.toml")
    pipes = []
    for number in range(FOLLOWERS):
        pipe = service.folder / f"pipe-{number}"
        os.mkfifo(pipe)
        pipes.append(open(pipe, "r+b", buffering=0))
        id = service.admin.submit(shell(f"echo begun; exec cat {pipe}", resources=exactly("TotalPhysicalMemory", 100 << 20)))
        followers.append(subprocess.Popen([*bes, "logs", "--follow", str(id)], stdout=subprocess.PIPE))
    for follower in followers:
        assert follower.stdout.readline() == b"begun\n"

    def share_of_a_core():
        before = processor_seconds(service.process.pid)
        time.sleep(SECONDS)
        return 100 * (processor_seconds(service.process.pid) - before) / SECONDS

    followed = share_of_a_core()
    delays = []
    for follower, pipe in list(zip(followers, pipes))[::10]:
        time.sleep(random.uniform(0.1, 0.4))
        began = time.perf_counter()
        pipe.write(b"news\n")
        assert follower.stdout.readline() == b"news\n"
        delays.append(1000 * (time.perf_counter() - began))
    for follower in followers:
        follower.kill()
    time.sleep(10)
    alone = share_of_a_core()
    row(f"besd and its runners, with {FOLLOWERS} followers / with none (% of a core)", followed, alone)
    row("Until new output is shown: median / worst (ms)", statistics.median(delays), max(delays))


def main():
    followers = []
    run("scontrol", "update", "PartitionName=main", "OverSubscribe=FORCE:20")
    with closing(Service(slurm=True, poll=5).start()) as service:
        try:
            measure(service, followers)
        finally:
            for follower in followers:
                follower.kill()


if __name__ == "__main__":
    main()
