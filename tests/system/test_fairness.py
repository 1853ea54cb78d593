"""One user's load stays that user's. tests/bench/fairness.py measures the same with times and memory."""
import fcntl
import http.client
import json
import os
import resource
import socket
import ssl
import sys
import termios
import time
from pathlib import Path

from support.pressure import FILTER, HungFolder, Pressure, connections, read_of, send_only, submit_many
from support.service import ServiceTest
from support.soap import exactly, job, references, tag, until
from support.staging import staging

WAIT = "/api/v1/activities?changedAfter=0&wait=300"


def answer_on(connection):
    response = http.client.HTTPResponse(connection)
    response.begin()
    return response


def has_long_reply(connection):
    """More than TLS sends by itself."""
    return int.from_bytes(fcntl.ioctl(connection, termios.FIONREAD, bytes(4)), sys.byteorder) > 1000


def what_has_come(connection):
    try:
        return connection.recv(1 << 16)
    except (ssl.SSLWantReadError, ConnectionError):
        return b""


class Shares(ServiceTest):
    def serve(self, settings=""):
        super().serve(settings)
        self.ann, self.bob = self.service.user("ann"), self.service.user("bob")

    def send(self, *arguments, **options):
        connection = send_only(self.ann, *arguments, **options)
        self.addCleanup(connection.close)
        return connection

    def block_queue(self):
        processors = next(iter(self.admin.nodes().values()))["processors"]
        self.admin.wait(self.admin.submit(job("sleep", "600", resources=exactly("TotalCPUCount", processors))), "Running")

    def runners(self):
        tasks = Path(f"/proc/{self.service.process.pid}/task").glob("*/children")
        return [pid for file in tasks if file.exists() for pid in file.read_text().split()]

    def test_another_user_is_served_while_one_does_everything_at_once(self):
        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
        self.serve("limits.body_seconds = 600")
        pressure = Pressure(self.service, self.ann, scale=0.1)
        self.addCleanup(pressure.close)
        pressure.prepare()
        mine = self.bob.submit(job("sh", "-c", "echo mine; sleep 600"))
        until(lambda: self.bob.read(mine) == b"mine\n", "the job")
        pressure.apply()

        bob = self.service.client(login=self.bob.login)
        self.assertEqual((bob.status(mine)[0], bob.ids("<af:Owner/>"), bob.read(mine)), ("Running", [mine], b"mine\n"))
        staged = bob.submit(job(rest=staging("f", f"file://{self.service.config}")))
        self.assertEqual(bob.wait(staged)[0], "Finished")
        self.assertEqual(self.ann.terminate(pressure.large), "true")
        self.assertEqual(bob.terminate(mine), "true")
        self.admin.call("mgmt:StopAcceptingNewActivities")
        self.assertGreater(connections(self.service), len(pressure.held) - 5)
        pressure.close()
        until(lambda: connections(self.service) <= 4, "all that the user held to be freed")

    def test_connections_and_waits(self):
        self.serve("limits = {connections = 10, waits_per_caller = 3}")
        waiting = [self.send(WAIT) for _ in range(4)]
        for connection in waiting:
            connection.setblocking(False)
        # Whichever comes last is refused, and keeps its connection.
        until(lambda: any(b"limits.waits_per_caller" in what_has_come(one) for one in waiting), "a refusal")
        self.assertEqual(answer_on(self.send("/api/v1/nodes")).status, 200)
        refused = answer_on(self.send("/api/v1/nodes"))
        self.assertEqual((refused.status, refused.getheader("Connection")), (503, "close"))
        self.assertIn(b"limits.connections_per_caller", refused.read())
        self.assertEqual(self.bob.ids(""), [])
        for connection in waiting:
            connection.close()
        until(lambda: self.ann.http("GET", WAIT[:-3] + "1")[0] == 200, "the abandoned waits to end")

    def test_connections_that_never_say_who_they_are_make_way(self):
        self.serve("limits = {connections = 5, handshake_seconds = 600}")
        for _ in range(5):
            self.addCleanup(socket.create_connection(("127.0.0.1", self.service.port)).close)
        until(lambda: self.bob.http("GET", "/api/v1/nodes")[0] == 200, "a free place")

    def test_a_hung_folder_takes_only_its_users_share_and_is_let_go_with_its_clients(self):
        if not HungFolder.is_possible():
            self.skipTest("a hung file system needs root and /dev/fuse")
        self.serve()
        pressure = Pressure(self.service, self.ann, scale=1)
        self.addCleanup(pressure.close)
        pressure.prepare()
        pressure.hang_reads()
        until(lambda: len(self.runners()) == 4, "the reads to hang")
        self.assertEqual(self.bob.output(job("echo", "served")), b"served\n")
        self.assertEqual(len(self.runners()), 4)
        for connection in pressure.held[1:]:
            connection.close()
        until(lambda: not self.runners(), "the runners to end", seconds=40)
        self.assertEqual(self.ann.read(pressure.with_long_log, more=tag("besd:Length", 1)), b"\0")

    def test_work_waits_while_its_callers_replies_are_unread(self):
        self.serve()
        id = self.ann.submit(job("head", "-c", "4000000", "/dev/zero"))
        self.ann.wait(id)
        readers = [self.send("/bes", read_of(self.ann, id)) for _ in range(30)]

        def answered():
            line = b'besd_requests_total{code="200",operation="ReadActivityFile"} '
            return sum(int(one.split()[1]) for one in self.admin.http("GET", "/metrics")[1].splitlines() if line in one)

        until(lambda: answered() >= 4, "the first replies")
        for _ in range(10):
            self.bob.wait(self.bob.submit(job("true")))
        self.assertLess(answered(), 15)
        for connection in readers[:-1]:
            connection.close()
        self.assertGreater(len(answer_on(readers[-1]).read()), 5_000_000)

    def test_large_requests_count_against_their_caller_and_go_with_their_clients(self):
        self.serve("limits.body_bytes = 1000000")
        id = self.ann.submit(job("head", "-c", "4000000", "/dev/zero"))
        self.ann.wait(id)
        unread = [self.send("/bes", read_of(self.ann, id)) for _ in range(12)]
        until(lambda: sum(map(has_long_reply, unread)) >= 6, "enough unread replies to hold ann's work back")
        wide = references(*[id] * 5000)
        held = [self.send("/bes", self.ann.envelope("bes:GetActivityStatuses", wide)) for _ in range(16)]
        for connection in held:
            connection.setblocking(False)
        # Which of them are refused depends on the order in which their bodies are read.
        until(lambda: any(b"too many large requests" in what_has_come(one) for one in held), "a refusal")
        self.assertEqual(len(self.bob.call("bes:GetActivityStatuses", wide)), 5000)
        for connection in held:
            connection.close()
        until(lambda: connections(self.service) <= len(unread) + 3, "the abandoned requests to go")

    def test_a_slow_link_that_keeps_moving_is_served_both_ways(self):
        self.serve("limits.body_seconds = 1")
        id = self.ann.submit(job("head", "-c", "4000000", "/dev/zero"))
        self.ann.wait(id)
        response, size = answer_on(self.send("/bes", read_of(self.ann, id))), 0
        while piece := response.read(64 << 10):
            size += len(piece)
            time.sleep(0.04)  # The pace of the link.
        self.assertEqual(size, int(response.getheader("Content-Length")))

        envelope, padding = self.ann.envelope("besd:WhoAmI"), b" " * (256 << 10)
        connection = self.send("/bes", envelope, length=len(envelope) + 20 * len(padding))
        for _ in range(20):
            connection.sendall(padding)
            time.sleep(0.1)
        self.assertEqual(answer_on(connection).status, 200)

    def test_a_slow_reader_does_not_make_the_log_grow_and_still_gets_its_whole_list(self):
        self.serve("limits.body_seconds = 600")
        self.block_queue()
        submit_many(self.service, self.ann, job("true", name="n" * 1000), 6000)
        listings = [
            self.send("/api/v1/activities"),
            self.send("/bes", self.ann.envelope(FILTER, tag("af:AdvancedFilter", "<besd:Summaries/>"))),
        ]
        as_json, as_xml = map(answer_on, listings)
        submit_many(self.service, self.bob, job("true", "x" * 1_000_000), 40)
        self.assertLess(os.path.getsize(self.service.state / "besd.db-wal"), 40 << 20)
        self.assertEqual([one["id"] for one in json.load(as_json)["activities"]], list(range(1, 6002)))
        self.assertEqual(as_xml.read().count(b"<besd:Summary "), 6001)

    def test_descriptions_are_bounded_for_each_owner_also_after_a_restart(self):
        self.serve("limits.description_bytes_per_owner = 300000")
        self.block_queue()
        wide = job("sh", "-c", "echo ${#0}", "x" * 100_000)
        first, second = self.ann.submit(wide), self.ann.submit(wide)
        for _ in range(2):
            self.assertFault("NotAcceptingNewActivities", "description_bytes_per_owner", self.ann.submit, job("true"))
            self.service.restart()
            self.ann.connection.close()
        self.bob.submit(wide)
        self.ann.terminate(first)
        self.ann.submit(job("true"))
        self.admin.terminate(1)
        self.ann.wait(second)
        self.assertEqual(self.ann.read(second), b"100000\n")

    def test_one_owner_gets_half_of_the_staging_places(self):
        self.serve("staging.at_once = 4")
        silent = socket.create_server(("127.0.0.1", 0))
        self.addCleanup(silent.close)
        stalled = job(rest=staging("f", f"http://127.0.0.1:{silent.getsockname()[1]}/f"))
        for client in [self.ann] * 6 + [self.bob] * 2:
            last = client.submit(stalled)
        jobs = self.service.state / "jobs"
        until(lambda: list(jobs.glob(f"{last}-*")), "the second transfer of the other owner")
        until(lambda: sorted(folder.name[0] for folder in jobs.iterdir()) == list("1278"), "two of each")
