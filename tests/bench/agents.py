"""10,000 agents, each with its own connection: their memory, and users beside their reconnecting."""
import collections
import contextlib
import heapq
import multiprocessing
import random
import resource
import selectors
import socket
import ssl
import statistics
import subprocess
import time

from bench.tools import Connection, megabytes, message, milliseconds, report, row
from support.service import Service

AGENTS = 10000
LONGEST_SECONDS = 240
# As bes-agent has them.
IMPATIENT_SECONDS, IMPATIENT_TRIES, INTERVAL = 0.5, 5, 10


class Agent:
    """Connects and sends one report. Its hello is made beforehand, so that all of them can arrive together."""

    def __init__(self, service, number, token):
        self.port, self.report = service.port, report(number, with_inventory=True)
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self.context.load_verify_locations(service.settings["ca"])
        if token:
            self.report = self.report.replace(b"\r\n", f"\r\nAuthorization: Bearer {token}\r\n".encode(), 1)
        else:
            self.context.load_cert_chain(*(service.folder / "nodes" / f"n{number:05}.{kind}" for kind in ("crt", "key")))
        self.tries = 0
        self.prepare()

    def prepare(self):
        self.incoming, self.outgoing, self.has_reported = ssl.MemoryBIO(), ssl.MemoryBIO(), False
        self.tls = self.context.wrap_bio(self.incoming, self.outgoing, server_hostname="127.0.0.1")
        self.advance()
        self.hello, self.was_answered = self.outgoing.read(), False

    def connect(self, selector):
        if self.was_answered:
            self.prepare()
        self.socket = socket.create_connection(("127.0.0.1", self.port))
        self.socket.sendall(self.hello)
        selector.register(self.socket, selectors.EVENT_READ, self)

    def advance(self):
        """True once the report has been taken."""
        try:
            if not self.has_reported:
                self.tls.do_handshake()
                self.tls.write(self.report)
                self.has_reported = True
            answer = self.tls.read()
        except ssl.SSLWantReadError:
            return False
        assert answer.startswith(b"HTTP/1.1 2"), answer
        return True

    def receive(self, selector):
        try:
            received = self.socket.recv(65536)
            if not received:
                raise ConnectionResetError
            self.was_answered = True
            self.incoming.write(received)
            if self.advance():
                selector.unregister(self.socket)
            else:
                self.socket.sendall(self.outgoing.read())
        except OSError:
            self.hang_up(selector)
            self.connect(selector)

    def has_an_answer(self):
        with contextlib.suppress(BlockingIOError):
            return self.was_answered or self.socket.recv(1, socket.MSG_PEEK | socket.MSG_DONTWAIT)

    def hang_up(self, selector):
        selector.unregister(self.socket)
        self.socket.close()


def connect_as_agents_do(agents, selector, deadline):
    """Each comes at its own moment of the interval, and gives way if its handshake is slow."""
    chance, began = random.Random(1), time.monotonic()
    due = sorted((began + chance.uniform(0, INTERVAL), number) for number in range(AGENTS))
    waiting = collections.deque()
    while (due or selector.get_map()) and (now := time.monotonic()) < deadline:
        while waiting and waiting[0][0] < now:
            agent = agents[number := waiting.popleft()[1]]
            # A real agent would have gone on as soon as the answer came.
            if not agent.has_an_answer():
                agent.hang_up(selector)
                heapq.heappush(due, (now + min(agent.tries + 1, 3) * INTERVAL * chance.uniform(0.85, 1.15), number))
        # This one process is slower than 10,000, but it must not hang up late.
        while due and due[0][0] < now and time.monotonic() < now + 0.02:
            agent = agents[number := heapq.heappop(due)[1]]
            agent.connect(selector)
            agent.tries += 1
            if agent.tries <= IMPATIENT_TRIES:
                waiting.append((time.monotonic() + IMPATIENT_SECONDS, number))
        for key, _ in selector.select(0.005)[:8]:
            key.data.receive(selector)


def storm(service, token, all_at_once, begun, ended):
    agents = [Agent(service, number, token) for number in range(1, AGENTS + 1)]
    selector = selectors.DefaultSelector()
    deadline = time.monotonic() + LONGEST_SECONDS
    for agent in agents if all_at_once else []:
        agent.connect(selector)
    begun.set()
    if not all_at_once:
        connect_as_agents_do(agents, selector, deadline)
    while selector.get_map() and time.monotonic() < deadline:
        for key, _ in selector.select(1):
            key.data.receive(selector)
    ended.set()
    time.sleep(60)  # The connections stay open until we are killed.


def time_users_until(ended, service, kept):
    ask = message("GET", "/api/v1/activities")
    curl = ["curl", "-sf", "--cacert", service.settings["ca"], f"https://127.0.0.1:{service.port}/healthz"]
    questions = {
        "bes jobs, as a process": lambda: service.bes("jobs"),
        "A request on a kept connection": lambda: kept.ask(ask),
        "Python, on a new connection": lambda: Connection(service.port, service.admin.context).ask(ask),
        "curl, as a process": lambda: subprocess.run(curl, check=True, stdout=subprocess.DEVNULL),
    }
    times = {name: [] for name in questions}
    began = time.monotonic()
    while not ended.is_set():
        assert time.monotonic() < began + LONGEST_SECONDS
        for name, question in questions.items():
            times[name].append(milliseconds(question, 1, pause=0.1))
    row("Until all have reported (s)", time.monotonic() - began)
    for name, taken in times.items():
        row(name + ": median / worst (ms)", statistics.median(taken), max(taken))


def measure(with_certificates, all_at_once=False):
    service = Service("nodes.stale_after_seconds = 600").start()
    begun, ended = multiprocessing.Event(), multiprocessing.Event()
    token = None if with_certificates else service.bes("token", "create").stdout.strip()
    agents = multiprocessing.Process(target=storm, args=(service, token, all_at_once, begun, ended), daemon=True)
    try:
        if with_certificates:
            service.besd("cert", "issue", f"n[00001-{AGENTS:05}]", "--node", "--out", service.folder / "nodes")
        agents.start()
        assert begun.wait(LONGEST_SECONDS)
        kept = Connection(service.port, service.admin.context)
        time_users_until(ended, service, kept)
        assert service.admin.get("/api/v1/nodes?compact")["cluster"]["status"]["nodesMeasured"] == AGENTS + 1
        row(f"Peak memory, {'with' if with_certificates else 'without'} certificates (MB)", megabytes(service.process.pid))
    finally:
        if agents.is_alive():
            agents.kill()
        service.close()


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    measure(with_certificates=True)
    # A token stands in for MUNGE, whose connections hold no certificate either.
    measure(with_certificates=False)
    # The worst case is of agents that never give way. People come once those have all connected.
    measure(with_certificates=True, all_at_once=True)
