"""For tests that run inside the cluster of scripts/slurm-cluster, and change how it is set up."""
import os
import shutil
import signal
import subprocess
import unittest
from pathlib import Path

from .service import ME, ServiceTest, alive, run
from .soap import job, tag, until

CLUSTER = Path(os.environ["BESD_CLUSTER"])
NODES = ("small", "big", "gpua", "gpub")
# In a cluster that an ordinary user started, the daemons must not inherit its capabilities.
PLAINLY = ("setpriv", "--ambient-caps=-all", "--inh-caps=-all")
RELEASE = tuple(map(int, run("sbatch", "--version").stdout.split()[1].split(".")[:2]))
WRAPPED = 'backend.programs = "."\n'


def on(*hosts):
    return tag("jsdl:CandidateHosts", "".join(tag("jsdl:HostName", host) for host in hosts))


def in_slurm(id, field):
    return run("squeue", "-h", "-t", "all", "-j", id, "-O", f"{field}:999", check=False).stdout.strip()


def sbatch(*options):
    return run("sbatch", "--parsable", "-o/dev/null", *options).stdout.strip()


def stop_daemons(*names, how=signal.SIGTERM):
    pids = [int((CLUSTER / f"pid/{name}.pid").read_text()) for name in names]
    for pid in pids:
        os.kill(pid, how)
    until(lambda: not any(map(alive, pids)), f"{names} to stop")


def stop_controller(how=signal.SIGTERM):
    stop_daemons("slurmctld", how=how)
    until(lambda: not run("ss", "-Hltn", "sport = :16817").stdout, "its port to close")


def start_controller(*options):
    run(*PLAINLY, "slurmctld", *options)
    until(lambda: "unk" not in (run("sinfo", "-h", "-p", "main", "-o", "%t", check=False).stdout or "unk"), "slurmctld")


def restart_with(settings):
    """Starts the cluster with no jobs and no memory of any, so that ids are given out again."""
    run("scancel", *run("squeue", "-h", "-a", "-o", "%A").stdout.split(), check=False)
    until(lambda: not run("squeue", "-h", "-a").stdout, "jobs to go")
    stop_daemons("slurmctld", *(f"slurmd-{node}" for node in NODES))
    (CLUSTER / "etc/slurm.conf").write_text(settings)
    for folder in ("state", *(f"spool/{node}" for node in NODES)):
        shutil.rmtree(CLUSTER / folder)
        (CLUSTER / folder).mkdir()
    run(*PLAINLY, "slurmctld", "-c")
    until(lambda: "UP" in run("scontrol", "ping", check=False).stdout, "slurmctld")
    for node in NODES:
        run(*PLAINLY, "slurmd", "-N", node)
    until(lambda: set(run("sinfo", "-h", "-n", ",".join(NODES), "-o", "%T").stdout.split()) - {"n/a"} == {"idle"}, "the nodes")


def start_accounting(cleanups, buffer="128M"):
    """Starts a real slurmdbd on its own MariaDB. Gives the lines that make Slurm use it."""
    folder = CLUSTER / "accounting"
    folder.mkdir()
    common = ("--no-defaults", f"--datadir={folder}/data", f"--user={ME}", "--innodb-log-file-size=8M")
    run(*PLAINLY, "mariadb-install-db", *common, "--skip-test-db")
    options = ("--skip-grant-tables", "--bind-address=127.0.0.1", "--port=13306", f"--socket={folder}/socket")
    options += (f"--innodb-buffer-pool-size={buffer}",)
    database = subprocess.Popen([*PLAINLY, "mariadbd", *common, *options], stderr=subprocess.DEVNULL)
    cleanups(database.wait)
    cleanups(database.terminate)
    until((folder / "socket").exists, "MariaDB")

    settings = CLUSTER / "etc/slurmdbd.conf"
    settings.touch(0o600)
    settings.write_text(
        f"AuthType=auth/munge\nAuthInfo=socket={CLUSTER}/munge/socket\nDbdHost=localhost\nDbdPort=16819\nSlurmUser={ME}\n"
        f"PidFile={CLUSTER}/pid/slurmdbd.pid\nLogFile={CLUSTER}/log/slurmdbd.log\nStorageType=accounting_storage/mysql\n"
        "StorageHost=127.0.0.1\nStoragePort=13306\nStorageUser=root\n"
    )
    start_slurmdbd()
    return (
        "AccountingStorageType=accounting_storage/slurmdbd\nAccountingStorageHost=localhost\nAccountingStoragePort=16819\n"
        f"AccountingStoragePass={CLUSTER}/munge/socket\n"
    )


def start_slurmdbd():
    run(*PLAINLY, "slurmdbd")

    def is_listening():
        log = CLUSTER / "log/slurmdbd.log"
        if log.exists() and "fatal: _check_mysql_concat_is_sane" in log.read_text():
            raise unittest.SkipTest("this system's slurmdbd does not work with its MariaDB")
        return run("ss", "-Hltn", "sport = :16819").stdout

    until(is_listening, "slurmdbd")


class SlurmTest(ServiceTest):
    def serve(self, settings="", **options):
        until(lambda: not run("squeue", "-h").stdout, "earlier jobs to go")
        return super().serve(settings, slurm=True, **options)

    def configure(self, lines="", change=str, gres=str):
        """Starts the cluster afresh with more settings, and again without them after the test."""
        before = (CLUSTER / "etc/slurm.conf").read_text()
        devices = CLUSTER / "etc/gres.conf"
        self.addCleanup(restart_with, before)
        self.addCleanup(devices.write_text, devices.read_text())
        devices.write_text(gres(devices.read_text()))
        restart_with(change(before) + lines + "\n")

    def script(self, name, body):
        """A program for Slurm's own daemons to run."""
        (CLUSTER / name).write_text(f"#!/bin/sh\n{body}\n")
        (CLUSTER / name).chmod(0o755)
        return CLUSTER / name

    def start(self, resources="", client=None, **options):
        client = client or self.admin
        id = client.submit(job("sleep", "600", resources=resources, **options))
        self.assertEqual(client.wait(id, "Running")[0], "Running", client.reason(id))
        return client.summary(id)

    def local_id(self, id):
        return until(lambda: self.admin.summary(id).get("localId"), "the job to reach Slurm")

    def await_reason(self, id, part):
        until(lambda: part in self.admin.reason(id) or self.admin.status(id)[2] not in ("", "waiting"), f"the reason {part}")
        self.assertIn(part, self.admin.reason(id))

    def await_polls(self):
        """For a service whose squeue adds a line to the file "polls"."""
        polls = self.service.folder / "polls"
        before = len(polls.read_text())
        until(lambda: len(polls.read_text()) > before + 3, "some polls")

    def outside_job(self, local_id):
        """The newest activity for a job that went straight to Slurm."""
        def found():
            return [one["id"] for one in self.admin.get("/api/v1/activities")["activities"] if one.get("localId") == local_id]

        return until(found, f"job {local_id} to be listed")[-1]

    def wrap(self, program=None, script=None, **more):
        """Puts scripts in front of Slurm's commands, for a service with WRAPPED. The real one is $REAL."""
        folder = self.service.folder
        scripts = {program: script, **more}
        for name in ("sbatch", "squeue", "scontrol", "scancel", "sacct"):
            body = scripts.get(name, 'exec $REAL "$@"')
            (folder / name).write_text(f"#!/bin/sh\nREAL={shutil.which(name)}\ncd {folder}\n{body}\n")
            (folder / name).chmod(0o755)

    def serve_wrapped(self, settings="", options=None, **scripts):
        until(lambda: not run("squeue", "-h").stdout, "earlier jobs to go")
        self.prepare(WRAPPED + settings, slurm=True, **(options or {}))
        self.wrap(**scripts)
        self.service.start()
