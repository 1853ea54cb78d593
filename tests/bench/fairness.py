"""How long one user waits beside all of another's load, and what each file of a job costs."""
import os
import resource
import time
from contextlib import closing

from bench.tools import Connection, filtered, megabytes, message, milliseconds, processor_seconds, row
from support.pressure import HungFolder, Pressure, read_of
from support.service import Service
from support.soap import job, references, tag, until
from support.staging import staging

RUNS = 41


def timings(service, bob, running):
    """Of a status, a listing, a read of the log and a cancel."""
    connection = Connection(service.port, bob.context)
    waiting = iter([bob.submit(job("true"), tag("besd:AwaitFile", "f")) for _ in range(RUNS)])
    status = message("POST", "/bes", bob.envelope("bes:GetActivityStatuses", references(running)))
    listing = filtered(bob, tag("af:Owner") + tag("af:State", "Running") + tag("besd:Summaries"))
    logs = message("POST", "/bes", read_of(bob, running))
    calls = [lambda one=one: connection.ask(one) for one in (status, listing, logs)]
    calls.append(
        lambda: connection.ask(message("POST", "/bes", bob.envelope("bes:TerminateActivities", references(next(waiting)))))
    )
    return [milliseconds(call, RUNS, pause=0.02) for call in calls]


def beside_everything():
    with closing(Service().start()) as service:
        ann, bob = service.user("ann"), service.user("bob")
        with closing(Pressure(service, ann, scale=1)) as pressure:
            pressure.prepare()
            running = bob.submit(job("sleep", "600"))
            bob.wait(running, "Running")
            alone = timings(service, bob, running)
            pressure.apply()
            bob.connection.close()
            beside = timings(service, bob, running)
            peak = megabytes(service.process.pid)
        service.admin.connection.close()
        service.admin.call("mgmt:StopAcceptingNewActivities")
        service.bes("cancel", "--owner", "ann", check=False)
    if not HungFolder.is_possible():
        print("No folder was hung, since that needs root.")
    row("Status, listing, logs, cancel alone (ms)", *(f"{one:.2f}" for one in alone))
    row("The same beside all of another user's load (ms)", *(f"{one:.2f}" for one in beside))
    row("Times as long; peak memory (MB)", *(busy / calm for busy, calm in zip(beside, alone)), peak)


def cost_of_files(count):
    with closing(Service().start()) as service:
        folder = service.folder / "inputs"
        folder.mkdir()
        names = [f"f{number}" for number in range(count)]
        for name in names:
            (folder / name).write_text("x")

        def each(action):
            began, used = time.monotonic(), processor_seconds(service.process.pid)
            action()
            took, used = time.monotonic() - began, processor_seconds(service.process.pid) - used
            return f"{1000 * took / count:.1f} ({1000 * used / count:.1f})"

        def stage():
            id = service.admin.submit(job(rest="".join(staging(name, f"file://{folder}/{name}") for name in names)))
            until(lambda: time.sleep(0.05) or service.admin.status(id)[0] == "Finished", "staging", seconds=600)

        uploads = [word for name in names for word in ("--in", name)]
        costs = [each(stage), each(lambda: service.bes("run", *uploads, "--", "true", cwd=folder))]
        costs.append(each(lambda: service.bes("get", 1, cwd=service.folder)))
        assert len(set(os.listdir(service.folder / "activity-1")) - {".bes-fetched"}) == count
    row(f"Each of {count:,} files: staged in, uploaded, fetched (ms, and of a processor in besd)", *costs)


resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
beside_everything()
for files in (200, 15_000):
    cost_of_files(files)
