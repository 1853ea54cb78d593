"""What measuring jobs costs, with 10,000 nodes and 50,000 running jobs, and how right it is for known loads.

The nodes are the test cluster's, which run nothing. So squeue is replaced by a list of running jobs.
"""
import json
import multiprocessing
import random
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

from bench.tools import Connection, megabytes, message, milliseconds, processor_seconds, row
from support.service import BIN, ME, Service, run
from support.soap import job, stamp, tag, until

NODES, JOBS_ON_EACH, INTERVAL = 10_000, 5, 10
DAY = 86400
FRAMES_KEPT = 2 * 24 * 60 + 88 * 24 * 4
SQUEUE = """#!/bin/sh
exec sed "s/|/|${SQUEUE_FORMAT2##*|}/g" "$(dirname "$0")/listing"
"""
MONTH_OF_JOBS = """
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000000)
INSERT INTO activity (owner, account, project, steps, submitted, change, state, phase, cancel_requested, started, ended,
                      processors, gpus, wall_time, user_time, processors_measured_for)
SELECT '1owner' || (i % 100), 'user' || (i % 100), 'p' || (i / 7 % 100), 4, :start + i * 2500, i, 2, 5, 0, :start + i * 2500,
       :start + i * 2500 + 600000, 4, i % 2, 600000, 1000000, 600000 FROM n
"""


def jobs_on(node):
    return range(1_000_000 + node * JOBS_ON_EACH, 1_000_000 + (node + 1) * JOBS_ON_EACH)


def listing(are_measured):
    """A job that lacks the number by which its node knows it is not measured, which gives the cost of all else."""
    began = int(time.time())
    return "".join(
        f"{id}|0|root|RUNNING|0|{began}|{began}|{began + DAY}|n{node:05}|8|None||main||0|n{node:05}|||p{id % 100}|job||/|0|"
        f"{id if are_measured else ''}|1-00:00:00|0:01|cpu=8,mem=16G,node=1|||1||1|normal||8|0|16G|||OK|\n"
        for node in range(1, NODES + 1)
        for id in jobs_on(node)
    )


def node_report(node, seconds, chance, with_inventory):
    """Every measured value is random, which is the worst case for the history. One job in fifty is serial."""
    processors = [{"number": n, "utilization": chance.randrange(10001) / 10000} for n in range(64)]
    sample = {"processors": processors, "load_average": chance.randrange(6400) / 100}
    sample |= {"memory_free_bytes": chance.randrange(2**24) * 4096, "swap_free_bytes": 0}
    common = {"counts_from_start": True, "memory_bytes": 14 << 30}
    jobs = [{"job": str(id), "user_ms": int(seconds * (7900 if id % 50 else 1000)), **common} for id in jobs_on(node)]
    inventory = {"architecture": "x86_64", "os": "LINUX", "processors": 64, "memory_bytes": 128 << 30, "swap_bytes": 0}
    report = {"sample": sample, "jobs": {"interval_ms": 1000 * INTERVAL, "list": jobs}}
    if with_inventory:
        report["inventory"] = inventory
    return message("PUT", f"/api/v1/nodes/n{node:05}", json.dumps(report).encode())


def report_for_ten_minutes(service, started, sent):
    connection, chance, began = Connection(service.port, service.admin.context), random.Random(1), time.monotonic()
    for count in range(600 * NODES // INTERVAL):
        time.sleep(max(0, began + count * INTERVAL / NODES - time.monotonic()))
        connection.ask(node_report(count % NODES + 1, time.time() - started, chance, with_inventory=count < NODES))
        sent.value = count + 1


def time_questions(service):
    admin, connection = service.admin, Connection(service.port, service.admin.context)
    wasting = admin.get("/api/v1/activities?wasting=any")["activities"]
    assert len(wasting) == NODES * JOBS_ON_EACH // 50, len(wasting)
    at = stamp(time.time())
    for name, query in {
        "wasting, 1,000 of 50,000": "activities?wasting=any",
        "at, one node": f"nodes?at={at}&name=n05000",
        "at, compact": f"nodes?at={at}&compact",
        "at, all nodes": f"nodes?at={at}",
    }.items():
        request = message("GET", "/api/v1/" + query)
        row(f"{name} (ms)", milliseconds(lambda: connection.ask(request), pause=0.1))


def size_history(service):
    with closing(sqlite3.connect(service.state / "history.db")) as history:
        last = history.execute("SELECT sum(length(rows)) FROM shard WHERE id >> 24 = (SELECT max(id) FROM frame)").fetchone()[0]
        overhead = history.execute("SELECT 1.0 * sum(pgsize) / sum(payload) FROM dbstat WHERE name = 'shard'").fetchone()[0]
    row("Bytes for each node in a frame / full history (MB)", last * overhead / NODES, last * overhead * FRAMES_KEPT / 1e6)


def busy_cluster(are_measured):
    service = Service('backend.programs = "."\nuse.settle_seconds = 30', slurm=True, poll=5)
    for name in ("sbatch", "scontrol", "scancel"):
        (service.folder / name).symlink_to(shutil.which(name))
    (service.folder / "squeue").write_text(SQUEUE)
    (service.folder / "squeue").chmod(0o755)
    started, sent = time.time(), multiprocessing.Value("l")
    (service.folder / "listing").write_text(listing(are_measured))
    service.start()
    reporter = multiprocessing.Process(target=report_for_ten_minutes, args=(service, started, sent), daemon=True)
    try:
        admin, pid = service.admin, service.process.pid
        until(lambda: admin.get("/api/v1/activities?limit=0")["totalActivities"] == NODES * JOBS_ON_EACH, "the jobs", 300)
        reporter.start()
        until(lambda: sent.value > 2 * NODES, "two rounds")
        cursor = admin.get("/api/v1/activities?changedAfter=0")["changeCursor"]
        before, used = sent.value, processor_seconds(pid, with_children=False)
        time.sleep(60)
        row("Jobs measured" if are_measured else "Jobs not measured", "")
        row("Reports taken a second (1,000 offered)", round((sent.value - before) / 60))
        row("Share of one core, with the polls (%)", (processor_seconds(pid, with_children=False) - used) / 0.6)
        row("Peak memory (MB)", megabytes(pid))
        row("Activities that changed", len(admin.get(f"/api/v1/activities?changedAfter={cursor}")["activities"]))
        if are_measured:
            time_questions(service)
            size_history(service)
        # These wait for a file, so that none goes to Slurm.
        row("A submit (ms)", milliseconds(lambda: admin.submit(job("true"), tag("besd:AwaitFile", "f")), 101, 0.05))
    finally:
        if reporter.is_alive():
            reporter.kill()
        service.stop()
        service.close()


def month_of_jobs():
    service = Service("jobs.keep_days = 0").start()
    try:
        service.stop()
        start = time.time() - 30 * DAY
        with closing(sqlite3.connect(service.state / "besd.db")) as store, store:
            store.execute("PRAGMA cache_size = -500000")
            store.execute(MONTH_OF_JOBS, {"start": int(start * 1000)})
        service.start()
        path = f"/api/v1/report?by=project&since={stamp(start)}"
        assert sum(one["jobs"] for one in service.admin.get(path)["rows"]) == 1_000_000
        row("A month's report over a million jobs (ms)", milliseconds(lambda: service.admin.get(path), 5))
    finally:
        service.close()


def known_loads():
    service = Service(slurm=True).start()
    cert, key = service.issue("small", "--node")
    config = service.client_settings("agent.toml", f'nodes.slurmd_account = "{ME}"', cert=cert, key=key)
    agent = subprocess.Popen([BIN / "bes-agent", "--config", config, "--name", "small", "--interval", "2"], stderr=-3)
    busy = "timeout 30 sh -c 'while :; do :; done'"
    holder = f"{sys.executable} -c 'import time; held = b\"x\" * 200_000_000; time.sleep(30)'"
    try:
        for name, options, script, figure, scale in (
            ("One busy thread on four processors (%)", "-c4", busy, "processorEfficiency", 100),
            ("Four processes of 200 MB (MB)", "-n4", f"srun {holder}", "peakMemoryBytes", 1e-6),
        ):
            local = run("sbatch", "--parsable", "-o/dev/null", "-wsmall", options, f"--wrap={script}").stdout.strip()
            ended = f"/api/v1/activities?localId={local}&state=Finished&state=Failed"
            id = until(lambda: service.admin.get(ended)["activities"], "the job")[0]["id"]
            row(name, scale * service.admin.get(f"/api/v1/activities/{id}/usage")[figure])
    finally:
        agent.kill()
        service.close()


known_loads()
month_of_jobs()
busy_cluster(are_measured=False)
busy_cluster(are_measured=True)
