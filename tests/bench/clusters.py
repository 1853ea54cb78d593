"""Choosing among three real clusters, beside taking them in turn; the error of the expected wait; and the cost of choosing."""
import json
import os
import random
import re
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path

from bench.tools import row, side_by_side
from support.clusters import start_neighbour, write_profiles
from support.relay import Relay
from support.service import BIN, Service, run
from support.soap import until

NODES = {"east": ("e1:4:8000", "e2:4:8000"), "north": ("n1:8:16000", "n2:8:64000"), "south": ("s1:16:32000", "s2:4:8000")}
# Slurm's timers are shortened, since jobs here take seconds where real ones take hours.
TIMERS = "SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,bf_interval=2,bf_resolution=2"
SECONDS = int(os.environ.get("BESD_BENCH_SECONDS", 420))
WARM_UP = 60
BACKGROUND_LOAD, OUR_LOAD = 0.7, 0.15
SIZES, RUN_SECONDS = (1, 2, 2, 4), (5, 45)


def arrivals(seed, processors, load, first):
    """Each is a time, a size and a length. Together they keep that part of the processors busy."""
    chance, now = random.Random(seed), first
    gap = statistics.mean(SIZES) * statistics.mean(RUN_SECONDS) / (processors * load)
    while (now := now + chance.expovariate(1 / gap)) < SECONDS:
        yield now, chance.choice(SIZES), chance.uniform(*RUN_SECONDS)


def processors_of(name):
    return sum(int(node.split(":")[1]) for node in NODES[name])


class Trial:
    """Three clusters of its own, under one way of choosing. All trials get the same jobs at the same times."""

    def __init__(self, way, folder):
        self.way, self.folder = way, folder
        self.confs = {name: start_neighbour(name, *nodes, lines=TIMERS) for name, nodes in NODES.items()}
        self.services = {name: Service(f'backend.slurm_conf = "{conf}"', slurm=True, poll=1) for name, conf in self.confs.items()}
        for service in self.services.values():
            service.start()
        write_profiles(folder / "client.toml", self.services)
        self.bes = (BIN / "bes", "--config", folder / "client.toml")
        self.sent, self.guesses = {}, {}

    def sbatch(self, name, size, *options):
        variables = {**os.environ, "SLURM_CONF": str(self.confs[name])}
        return run("sbatch", "-o/dev/null", "-t1", f"-c{size}", *options, env=variables)

    def guess(self, name, size):
        """besd's verdict, and the wait that Slurm expects."""
        verdict = json.loads(run(*self.bes, "--json", "--profile", name, "fit", "--cpus", size, "--time", 1).stdout)["verdict"]
        start = re.search(r"start at (\S+)", self.sbatch(name, size, "--test-only", "--wrap=true").stderr)[1]
        return verdict, max(0, datetime.fromisoformat(start).timestamp() - time.time())

    def submit(self, number, size, seconds):
        job = ("--name", "ours", "--cpus", size, "--time", 1, "--wrap", f"date +%s.%N >>{self.folder}/{number}; sleep {seconds}")
        name = list(NODES)[number % len(NODES)]
        if self.way == "in turn":
            self.guesses[number] = self.guess(name, size)
        self.sent[number] = time.time()
        if self.way == "in turn":
            run(*self.bes, "--profile", name, "submit", *job)
        else:
            run(*self.bes, *self.way.split(), *job)

    def waits(self):
        files = {number: self.folder / str(number) for number in self.sent}
        until(lambda: all(file.exists() and file.read_text() for file in files.values()), "all jobs to start", 600, 1)
        # A job that ran twice has two lines, which is no number.
        return {number: float(file.read_text()) - self.sent[number] for number, file in files.items()}


def play(trials):
    events = [
        (at, trial.sbatch, (name, size, "-Jother", f"--wrap=sleep {seconds}"))
        for seed, name in enumerate(NODES)
        for at, size, seconds in arrivals(seed, processors_of(name), BACKGROUND_LOAD, 0)
        for trial in trials
    ]
    ours = enumerate(arrivals(99, sum(map(processors_of, NODES)), OUR_LOAD, WARM_UP))
    events += [(at, trial.submit, (number, size, seconds)) for number, (at, size, seconds) in ours for trial in trials]
    began = time.monotonic()
    with ThreadPoolExecutor(64) as pool:
        started = []
        for at, action, arguments in sorted(events, key=lambda event: event[0]):
            time.sleep(max(0, began + at - time.monotonic()))
            started.append(pool.submit(action, *arguments))
        for one in started:
            one.result()


def print_errors(trial):
    waits = trial.waits()
    later = {number: guess for number, guess in trial.guesses.items() if guess[0]["when"] == "later"}
    told = {number: guess for number, guess in later.items() if "expectedWaitSeconds" in guess[0]}
    row("Estimate", "jobs that had to wait", "with a figure", "mean error (s)", "median error (s)", "within the range")
    ours = [abs(verdict["expectedWaitSeconds"] - waits[number]) for number, (verdict, _) in told.items()]
    theirs = [abs(slurms - waits[number]) for number, (_, slurms) in told.items()]
    inside = sum(one["expectedWaitLowSeconds"] <= waits[n] <= one["expectedWaitHighSeconds"] for n, (one, _) in told.items())
    row("besd", len(later), len(told), statistics.mean(ours), statistics.median(ours), inside)
    row("sbatch --test-only", len(later), len(told), statistics.mean(theirs), statistics.median(theirs), "")


def compare_waits():
    with tempfile.TemporaryDirectory() as top:
        ways = ("in turn", "submit --anywhere", "run --anywhere")
        trials = [Trial(way, Path(tempfile.mkdtemp(dir=top))) for way in ways]
        play(trials)
        row("Way", "jobs", "mean wait (s)", "median (s)", "longest (s)")
        for trial in trials:
            waits = list(trial.waits().values())
            row(trial.way, len(waits), statistics.mean(waits), statistics.median(waits), max(waits))
        print_errors(trials[0])
        for trial in trials:
            for service in trial.services.values():
                service.close()


def time_choosing():
    services = {f"s{number}": Service(slurm=False).start() for number in range(10)}
    config = services["s0"].folder / "all.toml"
    row("Round trip (ms)", "one service (ms)", "ten services (ms)", "ratio")
    for round_trip in (0, 0.02):
        ports = {name: Relay(one.port, round_trip / 2).port if round_trip else one.port for name, one in services.items()}
        write_profiles(config, services, {name: {"endpoint": f"https://127.0.0.1:{port}/bes"} for name, port in ports.items()})
        bes = (BIN / "bes", "--config", config, "--profile")
        choose = ("submit", "--anywhere", "--dry-run", "--", "true")
        one, ten = side_by_side((*bes, "s0", *choose), (*bes, "all", *choose))
        row(1000 * round_trip, one, ten, f"{ten / one:.2f}")
    for service in services.values():
        service.close()


if __name__ == "__main__":
    time_choosing()
    compare_waits()
