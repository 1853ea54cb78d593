"""For tests of the Python package, which is imported from this repository."""
import contextlib
import http.server
import logging
import os
import re
import ssl
import sys
import threading
from pathlib import Path
from unittest import mock

from .service import run
from .work import WorkTest

REPOSITORY = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(REPOSITORY / "python"))

import bes  # noqa: E402

logging.getLogger("bes").addHandler(logging.NullHandler())


class Relay:
    """Stands between the package and the service. `change` may alter an answer, or give None to hang up in its place."""

    def __init__(self, test, change=lambda request, answer: answer):
        self.requests = requests = []
        self.bytes_sent = 0
        relay = self

        class Handler(http.server.BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True
            # `change` may set this, so that the answer breaks off.
            claimed_length = None
            # `change` may set this, in place of the service's status.
            status = None

            def do_GET(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                requests.append(f"{self.command} {self.path}")
                relay.bytes_sent += len(body)
                passed = ("Content-Type", "Content-Range", "Idempotency-Key", "Range", "If-Range")
                upstream = test.service.client(test.service.settings["cert"], test.service.settings["key"])
                headers = {name: self.headers[name] for name in passed if name in self.headers}
                status, answer = upstream.http(self.command, self.path, body or None, headers)
                upstream.connection.close()
                self.status = status
                answer = change(self, answer)
                self.close_connection = answer is None or self.claimed_length is not None
                if answer is not None:
                    self.send_response(self.status)
                    self.send_header("Content-Length", self.claimed_length or len(answer))
                    self.send_header("ETag", upstream.response.getheader("ETag", ""))
                    self.end_headers()
                    self.wfile.write(answer)

            do_POST = do_PUT = do_DELETE = do_GET

            def log_message(self, *words):
                pass

        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(test.service.state / "server.crt", test.service.state / "server.key")
        server = test.enterContext(http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        test.addCleanup(server.shutdown)
        self.client = test.client_with(endpoint=f"https://127.0.0.1:{server.server_port}/bes")


class PythonTest(WorkTest):
    def setUp(self):
        super().setUp()
        self.home = self.service.folder / "home"
        self.settings_file = self.service.state / "client.toml"
        own = re.compile("BES_|XDG_|X509_|.*_proxy$", re.IGNORECASE)
        variables = {name: value for name, value in os.environ.items() if not own.match(name)}
        self.enterContext(mock.patch.dict(os.environ, variables, clear=True, HOME=str(self.home)))
        self.enterContext(contextlib.chdir(self.here))
        self.client = self.connect(config=self.settings_file)

    def connect(self, **options):
        return self.enterContext(bes.Client(**options))

    def client_with(self, **keys):
        return self.connect(config=self.service.client_settings("python.toml", **keys))

    def token(self, *options):
        return self.service.bes("token", "create", *options).stdout.strip()

    def finished(self, client=None, **fields):
        job = (client or self.client).submit(**fields).wait(60)
        self.assertEqual(job.state, "Finished", job.fields)
        return job

    def python(self, *arguments, program=sys.executable, env=None, **options):
        path = os.pathsep.join(filter(None, [str(REPOSITORY / "python"), os.environ.get("PYTHONPATH")]))
        variables = {**os.environ, "PYTHONPATH": path, "BES_CONFIG": str(self.settings_file), **(env or {})}
        return run(program, "-B", *arguments, env=variables, **options)
