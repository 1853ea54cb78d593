"""Starts real daemons in temporary folders. They use Slurm if BESD_BACKEND says so."""
import contextlib
import os
import pwd
import shutil
import signal
import sqlite3
import subprocess
import tempfile
import tomllib
import unittest
from pathlib import Path

from .json_client import JsonClient
from .openapi import BIN
from .soap import Client, Fault, until

# bes remembers the digests of files, which must not go into the home folder of whoever runs the tests.
CACHE = tempfile.TemporaryDirectory(prefix="besd-test-cache-")
os.environ["XDG_CACHE_HOME"] = CACHE.name
CLIENT = JsonClient if os.environ.get("BESD_VARIANT") == "json" else Client
SLURM = os.environ.get("BESD_BACKEND") == "slurm"
ME = pwd.getpwuid(os.geteuid()).pw_name
needs_accounts = unittest.skipUnless(
    os.geteuid() == 0 and "BESD_CLUSTER" in os.environ, "separate accounts need root, inside scripts/in-cluster"
)


def run(*command, check=True, **options):
    result = subprocess.run([str(word) for word in command], capture_output=True, text=True, timeout=300, **options)
    assert not check or result.returncode == 0, (command, result.stdout, result.stderr)
    return result


def as_account(account):
    return {"user": account, "group": account, "extra_groups": []} if account else {}


def alive(pid):
    try:
        return Path(f"/proc/{int(pid)}/stat").read_text().rsplit(")", 1)[1].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


class Service:
    """With several_accounts, besd runs as the account besd, behind a launcher. Otherwise all users may submit."""

    def __init__(self, settings="", slurm=SLURM, several_accounts=False, state=None, poll=0.2, shares_account=True):
        self.folder = Path(tempfile.mkdtemp(prefix="besd-test-"))
        self.state = state or self.folder / "state"
        self.config = self.folder / "besd.toml"
        self.bin, self.port, self.process, self.launcher, self.clients = BIN, 0, None, None, []
        self.account = "besd" if several_accounts else None
        self.environment = dict(os.environ)
        self.wrapper = []  # A command that ends by running besd in its own place.
        if slurm:
            settings = f'backend.kind = "slurm"\nbackend.poll_seconds = {poll}\n' + settings
        if several_accounts:
            self.folder.chmod(0o755)
            self.bin = Path(shutil.copytree(BIN, self.folder / "bin", ignore=shutil.ignore_patterns("*_*")))
            run("install", "-d", "-m", "700", "-o", "besd", "-g", "besd", self.state)
            run("install", "-d", "-m", "1733", self.folder / "jobs")
            settings = 'accounts.launcher = "launcher.socket"\njobs.folder = "jobs"\n' + settings
            self.start_launcher()
        elif shares_account:
            settings = "accounts.share_account = true\n" + settings
        self.config.write_text(settings)

    def start_launcher(self, *options):
        socket = self.folder / "launcher.socket"
        socket.unlink(missing_ok=True)
        command = [self.bin / "bes-launcher", "--socket", socket, "--caller", "besd", *options]
        with open(self.folder / "launcher.log", "a") as log:
            self.launcher = subprocess.Popen(command, stderr=log)
        until(lambda: socket.exists() and socket.owner() == "besd", "the launcher")

    def kill_launcher(self):
        self.launcher.kill()
        self.launcher.wait()

    def start(self):
        starts = self.log().count("listening on")
        command = [self.bin / "besd", "--config", self.config, "--state", self.state, "--listen", f"127.0.0.1:{self.port}"]
        with open(self.folder / "log", "a") as log:
            self.process = subprocess.Popen(self.wrapper + command, stderr=log, env=self.environment, **as_account(self.account))
        until(lambda: self.log().count("listening on") > starts or self.process.poll() is not None, "besd to start")
        assert self.process.poll() is None, self.log()
        self.settings = tomllib.loads((self.state / "client.toml").read_text())
        self.port = int(self.settings["endpoint"].rsplit(":", 1)[1].split("/")[0])
        self.admin = self.client(self.settings["cert"], self.settings["key"])
        return self

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        code = self.process.wait(60)
        assert code == 0 or how == signal.SIGKILL, self.log()

    def restart(self, how=signal.SIGKILL):
        self.stop(how)
        self.start()

    def reload(self):
        reloads = self.log().count("reloaded")
        self.process.send_signal(signal.SIGHUP)
        until(lambda: self.log().count("reloaded") > reloads, "the reload")

    def close(self):
        try:
            if self.process and self.process.poll() is None:
                self.admin.connection.close()
                with contextlib.suppress(Exception):  # A test may have taken away what this needs.
                    unfinished = self.admin.ids("<af:State>Pending</af:State><af:State>Running</af:State>")
                    self.admin.each("bes:TerminateActivities", *unfinished)
                self.stop()
            assert "Sanitizer" not in self.log() and "runtime error" not in self.log(), self.log()
        finally:
            for client in self.clients:
                client.connection.close()
            if self.launcher:
                self.kill_launcher()
            shutil.rmtree(self.folder, ignore_errors=True)

    def log(self):
        return (self.folder / "log").read_text() if (self.folder / "log").exists() else ""

    def query(self, statement, *values, file="besd.db"):
        """Runs one statement on a database in the state folder."""
        with contextlib.closing(sqlite3.connect(self.state / file)) as database, database:
            return database.execute(statement, values).fetchall()

    def besd(self, *arguments, **options):
        return run(self.bin / "besd", "--config", self.config, "--state", self.state, *arguments, **options)

    def bes(self, *arguments, **options):
        return run(self.bin / "bes", "--config", self.state / "client.toml", *arguments, **options)

    def client(self, cert=None, key=None, login=None, token=None):
        self.clients.append(CLIENT(self.port, self.state / "ca.crt", cert, key, login, token))
        return self.clients[-1]

    def user(self, name, *options):
        self.besd("user", "add", name, *options, input=f"secret of {name}\n")
        return self.client(login=(name, f"secret of {name}"))

    def issue(self, subject, *options):
        prefix = self.folder / f"issued-{len(list(self.folder.glob('issued-*')))}"
        self.besd("cert", "issue", subject, "--out", prefix, *options)
        return f"{prefix}.crt", f"{prefix}.key"

    def holder(self, subject, *options):
        return self.client(*self.issue(subject, *options))

    def client_settings(self, name, more="", **keys):
        keys = {"endpoint": self.settings["endpoint"], "ca": self.settings["ca"], **keys}
        (self.folder / name).write_text("".join(f'{key} = "{value}"\n' for key, value in keys.items()) + more)
        return self.folder / name


class ServiceTest(unittest.TestCase):
    def prepare(self, settings="", **options):
        self.service = Service(settings, **options)
        self.addCleanup(self.service.close)
        return self.service

    def serve(self, settings="", **options):
        self.prepare(settings, **options).start()
        return self.service.admin

    @property
    def admin(self):
        return self.service.admin

    def background(self, *command, **options):
        process = subprocess.Popen([str(word) for word in command], **options)
        self.addCleanup(process.communicate)
        self.addCleanup(process.kill)
        return process

    def assertFault(self, kind, naming, call, *arguments, **options):
        with self.assertRaises(Fault) as caught:
            call(*arguments, **options)
        self.assertEqual(caught.exception.kind, kind + "Fault" if kind else "", str(caught.exception))
        self.assertIn(naming, str(caught.exception))
        return caught.exception.element

    def small_disk(self, folder, megabytes):
        folder.mkdir()
        mount = ("mount", "-t", "tmpfs", "-o", f"size={megabytes}m,mode=700", "none", folder)
        if os.geteuid() != 0 or run(*mount, check=False).returncode:
            self.skipTest("a small file system can be mounted only by root")
        self.addCleanup(run, "umount", "-l", folder)

    def gated(self, then="true"):
        """A script that waits until the file given beside it exists."""
        gate = Path(tempfile.mktemp(dir=self.service.folder))
        return f"while [ ! -e {gate} ] && [ -e {gate.parent} ]; do sleep 0.05; done; {then}", gate
