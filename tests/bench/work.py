"""Large files, many small ones, and large arrays, each through bes as a process."""
import filecmp
import itertools
import os
import shutil
import time
from contextlib import closing
from pathlib import Path

from bench.nginx import NGINX_PORT, nginx
from bench.tools import megabytes, milliseconds, row, side_by_side
from support.service import CACHE, Service, run
from support.soap import until


def large_file(service):
    folder = service.folder
    (folder / "large").write_bytes(os.urandom(256 << 20))
    os.sync()

    def anew(name, *command):
        def once():
            service.bes("data", "rm", "cache")
            shutil.rmtree(Path(CACHE.name) / "bes", ignore_errors=True)
            (folder / name).unlink(missing_ok=True)
            began = time.perf_counter()
            run(*command, cwd=folder)
            return 1000 * (time.perf_counter() - began)

        return sorted(once() for _ in range(7))[3]

    bes = (service.bin / "bes", "--config", service.state / "client.toml")
    with nginx(service):
        curl = anew(
            "copy", "curl", "-fsS", "--cacert", service.state / "ca.crt", "-o", "copy", f"https://127.0.0.1:{NGINX_PORT}/large"
        )
    up = anew("copy", *bes, "submit", "--in", "large", "--", "true")
    down = anew("back/large", *bes, "get", 1, "large", "--to", "back")
    assert filecmp.cmp(folder / "large", folder / "back/large", shallow=False)
    row("256 MiB: curl from nginx, up, down (ms); times as long", curl, up, down, up / curl, down / curl)


def small_files(service):
    many = service.folder / "many"
    for number in range(10_000):
        (many / str(number // 100)).mkdir(parents=True, exist_ok=True)
        (many / f"{number // 100}/{number}").write_bytes(os.urandom(1000))
    count = ("run", "--in", "many", "--", "sh", "-c", "[ $(find many -type f | wc -l) = 10000 ]")
    first, again = (milliseconds(lambda: service.bes(*count, cwd=service.folder), runs) for runs in (1, 3))
    row("10,000 files of 1 kB go up, and their job runs; and again (ms)", first, again)

    id = service.bes("submit", "--in", "many", "--", "true", cwd=service.folder).stdout.strip()
    service.bes("wait", id)
    folders = (service.folder / f"copy-{number}" for number in itertools.count())

    def get(folder):
        service.bes("get", id, "many", "--to", folder)

    ours, theirs = side_by_side(lambda: get(next(folders)), lambda: run("rsync", "-a", "--fsync", many, next(folders)), 5)
    assert not run("diff", "-r", many, service.folder / "copy-0/many").stdout
    again = milliseconds(lambda: get(service.folder / "copy-0"), 3)
    row("They come down / rsync --fsync / a second get (ms); times as long", ours, theirs, again, f"{ours / theirs:.2f}")


def array(size):
    with closing(Service(slurm=True, poll=5).start()) as service:
        began = time.monotonic()
        id = service.bes("submit", "--array", f"1-{size}", "--sbatch=--begin=now+1day", "--", "true").stdout.strip()
        accepted = time.monotonic() - began

        def all_in_slurm():
            time.sleep(0.1)
            return service.admin.summary(int(id) + size).get("localId")

        until(all_in_slurm, "the last element", 600)
        handed_over = time.monotonic() - began
        assert len(run("squeue", "-h", "-r", "-o", "%i").stdout.split()) == size
        began = time.monotonic()
        service.bes("cancel", id, check=False)
        until(lambda: time.sleep(0.1) or service.admin.status(id)[0] == "Cancelled", "the cancel", 600)
        times = (f"{seconds:.2f}" for seconds in (accepted, handed_over, time.monotonic() - began))
        row(f"{size:,} elements: accepted, in Slurm, cancelled (s); peak memory (MB)", *times, megabytes(service.process.pid))


with closing(Service(slurm=False).start()) as local:
    large_file(local)
    small_files(local)
array(10_000)
