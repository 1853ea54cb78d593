"""Reading a million past jobs from a real slurmdbd, and their report beside sacct's. JOBS may name another number."""
import contextlib
import json
import os
import statistics
import subprocess
import time

from bench.tools import megabytes, milliseconds, row
from support.past_jobs import add_past_jobs
from support.service import Service, run
from support.slurm import CLUSTER, restart_with, start_accounting
from support.soap import job, until

JOBS = int(os.environ.get("JOBS", 1_000_000))
AT_ONCE = 100_000
SACCT = ("sacct", "-aXnP", "--starttime=now-400days", "--endtime=now", "--format=Account,Submit,Start,End,CPUTimeRAW")


def requests_of(client):
    first = client.submit(job("true", rest="<besd:Held/>"))
    return {
        "the state of one job": lambda: client.status(first),
        "a page of the newest jobs": lambda: client.get("/api/v1/activities?newestFirst&limit=50"),
        "the nodes": lambda: client.get("/api/v1/nodes"),
        "a submit": lambda: client.submit(job("true", rest="<besd:Held/>")),
    }


def sample(requests, times):
    for name, request in requests.items():
        times.setdefault(name, []).append(milliseconds(request, 1, pause=0.05))


def at_rest(requests):
    times = {}
    for _ in range(100):
        sample(requests, times)
    return times


def fill():
    for done in range(0, JOBS, AT_ONCE):
        count = min(AT_ONCE, JOBS - done)
        oldest, newest = (399 - 398 * jobs / JOBS for jobs in (done, done + count))
        add_past_jobs(count, oldest, newest, projects=100, first=5_000_000 + done)


def measure_reading(service):
    """The service first runs without reading, with as many jobs of its own as the requests need."""
    requests = requests_of(service.admin)
    before = at_rest(requests)
    memory = megabytes(service.process.pid)
    service.stop()
    service.config.write_text(service.config.read_text().replace("use.import_days = 0", ""))
    service.start()
    requests, during, began = requests_of(service.admin), {}, time.monotonic()
    while "has been read" not in service.log():
        sample(requests, during)
        time.sleep(1)
    row("reading, s", time.monotonic() - began)
    row("peak memory without reading, MB", memory)
    row("peak memory while reading, MB", megabytes(service.process.pid))
    row("the store, MB", (service.state / "besd.db").stat().st_size / 2**20)
    row("request", "median before, ms", "median while reading", "90th percentile before", "90th percentile while reading")
    for name in requests:
        row(name, *(statistics.median(times[name]) for times in (before, during)),
            *(statistics.quantiles(times[name], n=10)[-1] for times in (before, during)))


def measure_report(service):
    def ours():
        return json.loads(service.bes("--json", "report", "--by", "project", "--per", "month").stdout)

    row("bes report --by project --per month, ms", milliseconds(ours, 5))
    began = time.monotonic()
    with subprocess.Popen(SACCT, stdout=subprocess.PIPE, text=True) as sacct:
        booked = sum(int(line.rsplit("|", 1)[1]) for line in sacct.stdout)
    row("sacct, ms", 1000 * (time.monotonic() - began))
    total = ours()["total"]
    row("jobs, and processor seconds by besd and by sacct", total["jobs"], int(total["processorSeconds"]), booked)


with contextlib.ExitStack() as cleanups:
    accounting = start_accounting(cleanups.callback, buffer="2G")
    restart_with((CLUSTER / "etc/slurm.conf").read_text() + accounting + "AccountingStorageTRES=gres/gpu\n")
    until(lambda: "gres" in run("sacctmgr", "-n", "show", "tres").stdout, "the cluster to register")
    fill()
    besd = Service("use.import_days = 0\n", slurm=True, poll=5)
    cleanups.callback(besd.close)
    measure_reading(besd.start())
    measure_report(besd)
