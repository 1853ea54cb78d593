"""bes-agent against node-exporter at the same interval, beside 64 jobs, and its values against mpstat and free."""
import json
import os
import signal
import socket
import subprocess
import time
import urllib.request
from pathlib import Path

from bench.tools import megabytes, row
from support.service import BIN, ME, Service, run

INTERVAL, ROUNDS = 0.1, 200


def processor_milliseconds(pid):
    """Of all threads, ended ones too, to the nanosecond."""
    return 1000 * time.clock_gettime(~pid << 3 | 2)


def round_beside_64_jobs(name, *options):
    agent = subprocess.Popen([*commands[0], *options], stderr=-3)
    try:
        assert len(json.loads(run(*commands[0], *options, "--once").stdout)["jobs"]["list"]) == 64
        time.sleep(1)
        before = processor_milliseconds(agent.pid)
        time.sleep(ROUNDS * INTERVAL)
        row(f"bes-agent, 64 jobs {name}: µs for each round", 1000 * (processor_milliseconds(agent.pid) - before) / ROUNDS)
    finally:
        agent.kill()


def jobs_as_processes():
    """Each is a step's daemon, a shell and a program."""
    step = ("-c", "sh -c 'sleep 100; :'; :")
    steps = [subprocess.Popen([f"slurmstepd: [{n}.batch]", *step], executable="sh", start_new_session=True) for n in range(64)]
    try:
        round_beside_64_jobs("as processes")
    finally:
        for one in steps:
            os.killpg(one.pid, signal.SIGKILL)


def jobs_in_cgroups():
    """The groups are plain files, since the machine's own are left alone."""
    root = service.folder / "root"
    for number in range(64):
        group = root / f"sys/fs/cgroup/system.slice/slurmstepd.scope/job_{number}"
        group.mkdir(parents=True)
        (group / "cpu.stat").write_text("usage_usec 5000\nuser_usec 4000\nsystem_usec 1000\n")
        (group / "memory.stat").write_text("anon 4096\nshmem 0\n" + "another_counter 123456\n" * 50)
    (root / "proc").symlink_to("/proc")
    round_beside_64_jobs("in cgroups", "--root", root)


service = Service().start()
cert, key = service.issue("n1", "--node")
with socket.create_server(("127.0.0.1", 0)) as probe:
    address = f"127.0.0.1:{probe.getsockname()[1]}"
collectors = [f"--collector.{name}" for name in ("disable-defaults", "cpu", "meminfo", "loadavg")]
config = service.client_settings("agent.toml", f'nodes.slurmd_account = "{ME}"', cert=cert, key=key)
commands = [
    [BIN / "bes-agent", "--config", config, "--name", "n1", "--interval", str(INTERVAL)],
    ["prometheus-node-exporter", "--web.disable-exporter-metrics", f"--web.listen-address={address}", *collectors],
]
processes = [subprocess.Popen(command, stderr=-3) for command in commands]
try:
    time.sleep(1)
    before, began = [processor_milliseconds(one.pid) for one in processes], time.monotonic()
    for number in range(ROUNDS):
        urllib.request.urlopen(f"http://{address}/metrics").read()
        time.sleep(max(0, began + (number + 1) * INTERVAL - time.monotonic()))
    for one, earlier in zip(processes, before):
        each = 1000 * (processor_milliseconds(one.pid) - earlier) / ROUNDS
        row(f"{Path(one.args[0]).name}: µs for each round / peak MB", each, megabytes(one.pid))

    jobs_as_processes()
    jobs_in_cgroups()

    processes.append(subprocess.Popen(["taskset", "-c", "0", "sh", "-c", "while :; do :; done"]))
    mpstat = subprocess.Popen(["mpstat", "-P", "ALL", "-o", "JSON", "3", "1"], stdout=-1)
    sample = json.loads(run(BIN / "bes-agent", "--once", "--interval", 3).stdout)["sample"]
    theirs = json.load(mpstat.stdout)["sysstat"]["hosts"][0]["statistics"][0]["cpu-load"][1:]
    for ours, other in zip(sample["processors"], theirs):
        row(
            f"Processor {ours['number']} busy (%): ours / mpstat",
            100.0 * ours["utilization"],
            100 - other["idle"] - other["iowait"],
        )
    row(
        "Free memory (MB): ours / free",
        sample["memory_free_bytes"] >> 20,
        run("free", "-m").stdout.splitlines()[1].split()[-1],
    )
finally:
    for one in processes:
        one.kill()
    service.close()
