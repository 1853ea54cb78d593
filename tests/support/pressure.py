"""All that one user can legally do to weigh on the service. It goes to loopback, and each part is bounded."""
import base64
import os
import socket
from concurrent.futures import ThreadPoolExecutor

from .service import run
from .soap import exactly, job, references, shell, tag
from .staging import staging

FILTER = "bes:GetFactoryAttributesDocument"


def send_only(client, path, body=b"", length=None):
    """Sends one request on a new connection, and leaves the reply unread."""
    plain = socket.socket()
    plain.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    plain.settimeout(90)
    plain.connect(("127.0.0.1", client.port))
    connection = client.context.wrap_socket(plain, server_hostname="127.0.0.1")
    login = base64.b64encode(":".join(client.login).encode()).decode()
    header = f"{'POST' if body else 'GET'} {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Basic {login}\r\n"
    connection.sendall(f"{header}Content-Type: text/xml\r\nContent-Length: {length or len(body)}\r\n\r\n".encode() + body)
    return connection


def read_of(client, id):
    return client.envelope("besd:ReadActivityFile", references(id, prefix="besd") + tag("besd:Stream", "stdout"))


def submit_many(service, client, definition, count, threads=4):
    message = client.envelope("bes:CreateActivity", tag("bes:ActivityDocument", definition))

    def part(own):
        for _ in range(count // threads):
            assert own.http("POST", "/bes", message, {"Content-Type": "text/xml"})[0] == 200
        own.connection.close()

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(part, [service.client(login=client.login) for _ in range(threads)]))


class HungFolder:
    """Covers a folder with a file system whose server never answers, as a dead NFS server does. It needs root."""

    @staticmethod
    def is_possible():
        return os.geteuid() == 0 and os.access("/dev/fuse", os.R_OK | os.W_OK)

    def __init__(self, folder):
        self.folder, self.server = folder, open("/dev/fuse", "r+b", buffering=0)
        number = self.server.fileno()
        options = f"fd={number},rootmode=40000,user_id=0,group_id=0,allow_other"
        run("mount", "-i", "--no-canonicalize", "-t", "fuse", "-o", options, "silent", folder, pass_fds=[number])

    def close(self):
        self.server.close()
        run("umount", "--lazy", self.folder)


class Pressure:
    """A scale of 1 is the benchmark's. Another user must have a job running, so that the queue stands still."""

    def __init__(self, service, user, scale):
        self.service, self.user, self.scale = service, user, scale
        self.held = []

    def times(self, count):
        return max(4, int(count * self.scale))

    def hold(self, count, path, body=b"", length=None):
        self.held += [send_only(self.user, path, body, length) for _ in range(self.times(count))]

    def finished(self, definition):
        id = self.user.submit(definition)
        assert self.user.wait(id)[0] == "Finished"
        return id

    def prepare(self):
        """The jobs that must run before the queue is blocked."""
        self.home = self.service.folder / "home"
        self.home.mkdir()
        self.with_long_log = self.finished(job("head", "-c", "5000000", "/dev/zero"))
        self.at_home = self.finished(job("date", application=tag("posix:Output", self.home / "out")))

    def apply(self):
        self.fill_queue()
        self.stall_transfers()
        self.wait_for_changes()
        self.hang_reads()
        self.leave_replies_unread()

    def fill_queue(self):
        processors = next(iter(self.user.nodes().values()))["processors"]
        self.user.submit(shell("true", resources=exactly("TotalCPUCount", processors)))
        submit_many(self.service, self.user, job("true"), self.times(10_000))
        wide = job("true", *(f"/data/run/sample-{number:07}.fastq.gz" for number in range(20_000)))
        self.large = self.user.submit(wide)
        submit_many(self.service, self.user, wide, self.times(150))

    def stall_transfers(self):
        silent = socket.create_server(("127.0.0.1", 0), backlog=100)
        self.held.append(silent)
        for _ in range(self.times(40)):
            self.user.submit(job(rest=staging("f", f"http://127.0.0.1:{silent.getsockname()[1]}/f")))

    def wait_for_changes(self):
        cursor = self.user.get("/api/v1/activities?limit=0")["changeCursor"]
        self.hold(900, f"/api/v1/activities?ids={self.at_home}&changedAfter={cursor}&wait=300")
        terms = tag("besd:NodeName", "n[000001-200000]") + tag("besd:JobName", "none")
        wide = self.user.envelope(FILTER, tag("af:AdvancedFilter", terms + tag("besd:ChangedAfter", cursor, wait=300)))
        self.hold(50, "/bes", wide)
        for _ in range(self.times(100)):
            send_only(self.user, "/bes", wide).close()
        self.user.get("/api/v1/activities?limit=0")  # It takes its turn after all of those.

    def hang_reads(self):
        if not HungFolder.is_possible():
            return
        self.held.append(HungFolder(self.home))
        self.hold(32, "/bes", read_of(self.user, self.at_home))

    def leave_replies_unread(self):
        self.hold(20, "/bes", self.user.envelope(FILTER, tag("af:AdvancedFilter", "<besd:Summaries/>")))
        self.hold(200, "/bes", read_of(self.user, self.with_long_log))
        self.hold(40, "/bes", self.user.envelope("bes:GetActivityDocuments", references(*[self.large] * 20)))
        self.hold(200, "/bes", self.user.envelope("bes:GetActivityStatuses", references(*[self.large] * 300)))
        self.hold(4, "/bes", b" " * 4_000_000, length=8_000_000)

    def close(self):
        for one in self.held:
            one.close()
        self.held = []


def connections(service):
    lines = service.admin.http("GET", "/metrics")[1].decode().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("besd_connections "))
