"""What bes does when the service has carried a request out, and the answer never arrives."""
import contextlib
import http.server
import json
import ssl
import threading

from support.service import run
from support.work import WorkTest


class LostAnswers(WorkTest):
    @contextlib.contextmanager
    def losing_the_answer_to(self, operation, instead=b""):
        """Gives a way to run bes through a relay that hangs up in place of the first such answer, and what it was asked."""
        upstream, asked = self.admin, []

        class Relay(http.server.BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def do_POST(self):
                request = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                headers = {name: self.headers[name] for name in ("Content-Type", "Content-Range") if name in self.headers}
                status, answer = upstream.http(self.command, self.path, request, headers)
                asked.append(self.headers.get("SOAPAction", "").strip('"').split("/")[-1])
                self.close_connection = asked[-1] == operation and asked.count(operation) == 1
                if not self.close_connection:
                    self.wfile.write(b"HTTP/1.1 %d -\r\nContent-Length: %d\r\n\r\n%s" % (status, len(answer), answer))
                else:
                    self.wfile.write(instead)

            do_GET = do_PUT = do_POST

        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.service.state / "server.crt", self.service.state / "server.key")
        with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Relay) as server:
            server.socket = context.wrap_socket(server.socket, server_side=True)
            threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
            settings = self.service.client_settings("relay.toml", endpoint=f"https://127.0.0.1:{server.server_port}/bes")
            bes = (self.service.bin / "bes", "--config", settings)
            try:
                yield lambda *words: run(*bes, *words, cwd=self.here, check=False), asked
            finally:
                server.shutdown()

    def test_every_kind_of_submit_makes_one_job(self):
        self.file("job.sh", "#!/bin/sh\ntrue\n")
        commands = (
            ("submit", "job.sh"),
            ("submit", "--array", "1-2", "job.sh"),
            ("submit", "--in", "job.sh", "--", "true"),
            ("rerun", 1),
        )
        for count, command in enumerate(commands, start=1):
            with self.losing_the_answer_to("CreateActivity") as (bes, asked):
                answer = json.loads(bes("--json", *command).stdout)
            self.assertEqual((list(answer), asked.count("CreateActivity"), len(self.jobs("--fold"))), (["id"], 2, count))
            self.bes("wait", answer["id"])

    def test_a_proxy_says_that_it_lost_the_answer(self):
        for count, status in enumerate((502, 504), start=1):
            page = b"HTTP/1.1 %d -\r\nConnection: close\r\nContent-Length: 6\r\n\r\n<html>" % status
            with self.losing_the_answer_to("CreateActivity", page) as (bes, _):
                self.assertEqual((bes("submit", "--", "true").stdout, len(self.jobs())), (f"{count}\n", count))

    def test_a_change_with_no_key_is_not_sent_again(self):
        id = self.submit("--hold", "--", "true")
        with self.losing_the_answer_to("ReleaseActivities") as (bes, asked):
            result = bes("release", "--ids", id)
        self.assertEqual((result.returncode, asked.count("ReleaseActivities")), (1, 1))
        self.assertIn("may have carried the request out", result.stderr)
