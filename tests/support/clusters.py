"""Three services, each on a real Slurm cluster of its own if BESD_BACKEND says so, and settings with a profile for each."""
import contextlib
import http.client
import http.server
import json
import os
import shutil
import signal
import ssl
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from .service import BIN, SLURM, Service, ServiceTest, alive, run
from .soap import tag, until

REPOSITORY = Path(__file__).resolve().parents[2]
# One node each, so that an exclusive job fills a cluster.
NODES = {"east": "e1:2:4000", "north": "n1:4:16000", "south": "s1:8:8000"}


def start_neighbour(name, *nodes, lines=""):
    """Gives the path of its slurm.conf."""
    script = REPOSITORY / "scripts/neighbour-cluster"
    return Path(run(script, name, *nodes, env={**os.environ, "EXTRA_LINES": lines}).stdout.strip())


def stop_neighbour(slurm_conf):
    pids = [int(file.read_text()) for file in slurm_conf.parent.glob("pid/*.pid")]
    for pid in pids:
        os.kill(pid, signal.SIGKILL)
    until(lambda: not any(map(alive, pids)), "Slurm to stop")
    shutil.rmtree(slurm_conf.parent, ignore_errors=True)


def prolog_gate(name):
    """While this file exists, the cluster's jobs have their nodes, but their scripts do not begin."""
    return Path(os.environ["BESD_CLUSTER"], f"{name}-gate")


def write_profiles(file, services, more=None):
    """`more` has further keys, by the profiles' names."""
    text = ""
    for name, service in services.items():
        keys = {**service.settings, **(more or {}).get(name, {})}
        text += f"[profiles.{name}]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())
    file.write_text(text)


class Interceptor:
    """Stands before a service. Hooks are named by an operation, and each is called once.

    A hook that gives True makes it hang up: in `before` with the request not passed on, and in `after` with the answer lost.
    """

    OPERATIONS = {"activities": "CreateActivity", "withdraw": "WithdrawActivities", "confirm": "ConfirmActivities"}

    def __init__(self, test, service):
        self.before, self.after, self.change = {}, {}, lambda operation, status, answer: (status, answer)
        self.asked, self.bodies = [], []
        relay = self

        class Handler(http.server.BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def do_GET(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                operation = self.headers.get("SOAPAction", "").strip('"').split("/")[-1]
                if self.command == "POST" and not operation:
                    operation = relay.OPERATIONS.get(self.path.split("/")[-1], "")
                relay.asked.append(operation or self.path)
                relay.bodies.append(body)
                self.close_connection = True
                with contextlib.suppress(OSError, http.client.HTTPException):
                    if not relay.before.pop(operation, bool)():
                        self.pass_on(operation, body)

            def pass_on(self, operation, body):
                passed = ("Content-Type", "Content-Range", "Idempotency-Key", "Range", "If-Range", "Host")
                upstream = service.client(service.settings["cert"], service.settings["key"])
                headers = {name: self.headers[name] for name in passed if name in self.headers}
                with contextlib.closing(upstream.connection):
                    status, answer = relay.change(operation, *upstream.http(self.command, self.path, body or None, headers))
                if relay.after.pop(operation, bool)():
                    return
                self.close_connection = False
                self.send_response(status)
                self.send_header("Content-Length", len(answer))
                for name in ("ETag", "Retry-After"):
                    if upstream.response.getheader(name):
                        self.send_header(name, upstream.response.getheader(name))
                self.end_headers()
                self.wfile.write(answer)

            do_POST = do_PUT = do_GET

            def log_message(self, *words):
                pass

        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(service.state / "server.crt", service.state / "server.key")
        server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.socket = context.wrap_socket(server.socket, server_side=True)
        server.handle_error = lambda *where: None
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        test.addCleanup(server.server_close)
        test.addCleanup(server.shutdown)
        self.endpoint = f"https://127.0.0.1:{server.server_port}/bes"

    def act_as_plain_service(self):
        """It then has only the standard's operations, and ids that are not besd's."""

        def change(operation, status, answer):
            if operation in ("CreateActivity", "GetActivityStatuses", "TerminateActivities", "GetFactoryAttributesDocument"):
                answer = answer.replace(b">urn:besd:ext:1<", b">urn:other<")
                return status, answer.replace(b"besd:ActivityId", b"wsa:ActivityId")
            return 404, b"not found"

        self.change = change


class ClustersTest(ServiceTest):
    def setUp(self):
        self.here = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="besd-test-")))
        self.config = self.here / "client.toml"
        self.slurm_confs = {}
        self.more = {name: {} for name in NODES}
        self.services = {name: self.start_service(name) for name in NODES}
        until(lambda: all(one.admin.api("GET", "nodes?compact=free")[1].get("nodes") for one in self.services.values()), "nodes")
        self.service = self.services["north"]
        self.set_profile("north")

    def start_slurm(self, name):
        """Each test has new clusters, since the jobs of an earlier test would change the expected waits."""
        prolog = self.here / f"{name}-prolog"
        prolog.write_text(f"#!/bin/sh\nwhile [ -e {prolog_gate(name)} ]; do sleep 0.05; done\n")
        prolog.chmod(0o755)
        lines = f"TaskProlog={prolog}\nPartitionName={name}-b Nodes=ALL\nLicenses={name}:1"
        self.slurm_confs[name] = start_neighbour(name, NODES[name], lines=lines)
        self.addCleanup(stop_neighbour, self.slurm_confs[name])
        return self.slurm_confs[name]

    def start_service(self, name):
        service = Service(f'backend.slurm_conf = "{self.start_slurm(name)}"\n' if SLURM else "")
        self.addCleanup(service.close)
        return service.start()

    def slurm(self, name, *command):
        return run(*command, env={**os.environ, "SLURM_CONF": str(self.slurm_confs[name])}).stdout.strip()

    def set_profile(self, name, **keys):
        self.more[name].update(keys)
        write_profiles(self.config, self.services, self.more)

    def intercept(self, name):
        relay = Interceptor(self, self.services[name])
        self.set_profile(name, endpoint=relay.endpoint)
        return relay

    def bes(self, *arguments, **options):
        return run(BIN / "bes", "--config", self.config, *arguments, cwd=self.here, **options)

    def start_in_background(self, *command):
        variables = {**os.environ, "BES_CONFIG": str(self.config), "PYTHONPATH": str(REPOSITORY / "python")}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        process = self.background(*command, cwd=self.here, env=variables, **pipes)
        # So that a test which reads its output fails, and does not hang.
        timer = threading.Timer(90, process.kill)
        timer.start()
        self.addCleanup(timer.cancel)
        return process

    def start_bes(self, *arguments):
        return self.start_in_background(BIN / "bes", *arguments)

    def start_python(self, code):
        return self.start_in_background(sys.executable, "-B", "-c", "import bes\n" + code)

    def json(self, *arguments, **options):
        return json.loads(self.bes("--json", *arguments, **options).stdout)

    def submit(self, *arguments):
        return self.bes("submit", *arguments).stdout.strip()

    def submit_at(self, name, *arguments):
        return self.bes("--profile", name, "submit", *arguments).stdout.strip() + "@" + name

    def summary(self, job):
        id, name = job.split("@")
        return self.services[name].admin.summary(id)

    def await_state(self, job, *states):
        until(lambda: self.summary(job)["state"] in states, f"{job} to be {states}")

    def fill(self, name, *options):
        """Gives a function that frees the cluster again."""
        job = self.submit_at(name, "--name", "filler", "--exclusive", *options, "--", "sleep", "600")
        self.await_state(job, "Running")
        admin = self.services[name].admin
        until(lambda: not admin.nodes("compact=free"), f"{name} to be full")
        return lambda: self.bes("cancel", job)

    def copies(self, name="work"):
        """The summaries of the jobs of that name, by their ids with their clusters."""
        found = {}
        for cluster, service in self.services.items():
            service.admin.connection.close()
            for id in service.admin.ids(tag("besd:JobName", name) + tag("af:Owner")):
                found[f"{id}@{cluster}"] = service.admin.summary(id)
        return found

    def assertRefused(self, words, *arguments, code=1):
        result = self.bes(*arguments, check=False)
        self.assertEqual(result.returncode, code, result.stderr)
        self.assertIn(words, result.stderr)
        return result
