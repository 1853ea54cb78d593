"""Each limit is refused by name, and no client can hold up another."""
import gzip
import re
import resource
import socket
import time
from email.utils import parsedate_to_datetime

from support.service import ServiceTest
from support.soap import job, tag, text, until

XML = {"Content-Type": "text/xml"}


class Limits(ServiceTest):
    def connect(self, sent=b"", tls=True):
        connection = socket.create_connection(("127.0.0.1", self.service.port), timeout=60)
        if tls:
            connection = self.admin.context.wrap_socket(connection, server_hostname="127.0.0.1")
        self.addCleanup(connection.close)
        if sent:
            connection.sendall(sent)
        return connection

    def answer(self, sent):
        with self.connect(sent) as connection, connection.makefile("rb") as stream:
            return stream.read().decode()

    def test_body_size_before_it_is_read_and_after_inflating(self):
        self.serve("limits.body_bytes = 10000")
        post = b"POST /bes HTTP/1.1\r\nHost: besd\r\n"
        self.assertRegex(self.answer(post + b"Content-Length: 10001\r\n\r\n"), "(?s) 413 .*limits.body_bytes")
        self.assertIn(
            " 413 ", self.answer(post + b"Transfer-Encoding: chunked\r\n\r\nffff\r\n" + b"x" * 0xFFFF)
        )
        zipped = {**XML, "Content-Encoding": "gzip"}
        self.assertEqual(self.admin.http("POST", "/bes", gzip.compress(b" " * 5_000_000), zipped)[0], 413)
        reply = self.admin.post(gzip.compress(self.admin.envelope("besd:WhoAmI")), headers=zipped)
        self.assertEqual(text(reply, "besd:Role"), "administrator")

    def test_what_http_1_1_asks_of_a_server(self):
        self.serve("limits.body_bytes = 10000")

        def answer(start, headers="Host: besd\r\n"):
            return self.answer(f"{start}\r\n{headers}Connection: close\r\n\r\n".encode())

        date = re.search(r"\r\nDate: (.* GMT)\r\n", answer("GET /healthz HTTP/1.1"))[1]
        self.assertAlmostEqual(parsedate_to_datetime(date).timestamp(), time.time(), delta=60)
        self.assertIn(" 200 ", answer("GET https://besd/healthz HTTP/1.1"))
        self.assertIn(" 200 ", answer("GET /healthz HTTP/1.0", ""))
        for headers in ("", "Host: a\r\nHost: b\r\n", "Host: besd\r\nTransfer-Encoding: gzip\r\n"):
            self.assertIn(" 400 ", answer("GET /healthz HTTP/1.1", headers), headers)
        id = self.admin.submit(job("cat", "f"), tag("besd:AwaitFile", "f"))
        put = f"PUT /api/v1/activities/{id}/files/f HTTP/1.1\r\nHost: besd\r\nTransfer-Encoding: chunked\r\n\r\n"
        self.assertRegex(self.answer(put.encode() + b"ffff\r\n" + b"x" * 0xFFFF), "(?s) 411 .*Content-Length")
        self.assertEqual(self.admin.http("PUT", f"/api/v1/activities/{id}/files/f", iter([b"in ", b"chunks"]))[0], 200)
        self.assertEqual((self.admin.wait(id)[0], self.admin.read(id)), ("Finished", b"in chunks"))

    def test_the_shape_of_a_request(self):
        self.serve("limits = {nesting = 20, vector_length = 3, filter_terms = 3, unfinished_per_owner = 1}")
        invalid = "InvalidRequestMessage"
        self.assertFault(invalid, "limits.nesting", self.admin.call, "besd:WhoAmI", "<a>" * 20 + "</a>" * 20)
        self.assertFault(invalid, "limits.vector_length", self.admin.each, "bes:GetActivityStatuses", 1, 2, 3, 4)
        self.assertFault(invalid, "limits.filter_terms", self.admin.filter, "<af:Owner/>" * 4)
        self.assertFault(
            invalid, "too many attributes", self.admin.post, b"<a" + b"".join(b' a%d=""' % n for n in range(500000)) + b"/>"
        )
        self.assertFault(invalid, "elements and attributes", self.admin.post, b"<a>" + b"<b/>" * 400000 + b"</a>")
        self.assertFault(invalid, "too many names", self.admin.filter, tag("besd:NodeName", "n[1-999999][1-999999]"))
        self.admin.submit(job("sleep", "600"))
        self.assertFault("NotAcceptingNewActivities", "limits.unfinished_per_owner", self.admin.submit, job("true"))
        self.assertEqual(self.service.user("ann").submit(job("true")), 2)

    def test_no_dtd_is_processed(self):
        self.serve()
        doctype = f'<!DOCTYPE x [<!ENTITY e SYSTEM "file://{self.service.config}">]>'
        message = doctype + self.admin.envelope("besd:WhoAmI", "&e;").decode()
        for encoding in ("utf-8", "utf-16"):
            self.assertFault("InvalidRequestMessage", "DOCTYPE", self.admin.post, message.encode(encoding))

    def test_time_for_handshake_header_and_body(self):
        self.serve("limits = {handshake_seconds = 1, header_seconds = 1, body_seconds = 1, idle_seconds = 1}")
        silent, idle = self.connect(tls=False), self.connect()
        self.assertRegex(self.answer(b"POST /bes HT"), "(?s) 408 .*limits.header_seconds")
        unfinished = b"POST /bes HTTP/1.1\r\nHost: besd\r\nContent-Length: 9\r\n\r\nx"
        self.assertRegex(self.answer(unfinished), "(?s) 408 .*limits.body_seconds")
        self.assertEqual((silent.recv(1), idle.recv(1)), (b"", b""))

    def test_connections(self):
        self.serve("limits.connections = 3")
        held = [self.connect() for _ in range(3)]
        request = b"GET /healthz HTTP/1.0\r\n\r\n"
        self.assertRegex(self.answer(request), "(?s) 503 .*limits.connections")
        held[0].close()
        until(lambda: " 200 " in self.answer(request), "a free place")

    def test_idle_and_dribbling_clients_hold_up_nobody(self):
        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        if hard < 3000:
            self.skipTest("the limit on open files is too low for 2,000 connections")
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
        self.serve("limits = {handshake_seconds = 600, header_seconds = 600, idle_seconds = 600}")
        for number in range(2000):
            self.connect(tls=number % 2 == 0)
        dribbling = [self.connect(b"POST /bes HTTP/1.1\r\nHost: besd\r\nX: ") for _ in range(50)]
        for _ in range(3):
            for connection in dribbling:
                connection.sendall(b"x")
            self.assertEqual(self.admin.output(job("echo", "served")), b"served\n")
        self.assertIn(b"besd_connections 2051", self.admin.http("GET", "/metrics")[1])
        for connection in dribbling:
            connection.close()
