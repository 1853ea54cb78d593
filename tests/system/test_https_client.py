"""How bes reads the answers of servers that frame or end them in other ways than besd, and what it loads."""
import contextlib
import http.server
import ipaddress
import os
import ssl
import threading

from cryptography import x509

from support.pki import Holder
from support.service import BIN, ServiceTest, run


def in_chunks(body):
    pieces = [body[start : start + 7] for start in range(0, len(body), 7)] + [b""]
    return b"".join(b"%x\r\n%s\r\n" % (len(piece), piece) for piece in pieces)


def with_length(body):
    return b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)


class Answers(ServiceTest):
    def setUp(self):
        self.serve()
        self.service.bes("run", "--name", "the-job", "--", "true")

    @contextlib.contextmanager
    def relay(self, frame, name="host", other_names=("127.0.0.1",), host="127.0.0.1"):
        """Gives a client's settings for a server that passes besd's answers through `frame`, and hangs up after each."""
        upstream = self.admin

        class Relay(http.server.BaseHTTPRequestHandler):
            def do_POST(self):
                request = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                self.wfile.write(frame(upstream.http(self.command, self.path, request, {"Content-Type": "text/xml"})[1]))

            do_GET = do_POST

        authority = Holder(self.service.folder, "CN=Relay")
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        addresses = [x509.IPAddress(ipaddress.ip_address(one)) for one in other_names]
        extensions = [x509.SubjectAlternativeName(addresses)] if addresses else []
        context.load_cert_chain(Holder(self.service.folder, "CN=" + name, authority, extensions=extensions).file)
        with http.server.HTTPServer(("127.0.0.1", 0), Relay) as server:
            server.socket = context.wrap_socket(server.socket, server_side=True)
            threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
            try:
                endpoint = f"https://{host}:{server.server_port}/bes"
                yield self.service.client_settings("relay.toml", endpoint=endpoint, ca=authority.file)
            finally:
                server.shutdown()

    def status_through(self, frame, *certificate):
        with self.relay(frame, *certificate) as settings:
            return run(BIN / "bes", "--config", settings, "status", "--long", "1", check=False)

    def test_every_framing_gives_the_same_result(self):
        expected = self.service.bes("status", "--long", "1").stdout
        self.assertIn("Finished", expected)
        for name, frame in {
            "a length, on a connection that is closed without warning": with_length,
            "no length": lambda body: b"HTTP/1.0 200 OK\r\n\r\n" + body,
            "chunks": lambda body: b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n" + in_chunks(body),
            "an interim answer": lambda body: b"HTTP/1.1 100 Continue\r\n\r\n" + with_length(body),
        }.items():
            result = self.status_through(frame)
            self.assertEqual((result.stdout, result.stderr), (expected, ""), name)

    def test_an_answer_that_is_not_whole_is_an_error(self):
        for why, frame in {
            "10 bytes (remaining|missing)": lambda body: with_length(body)[:-10],
            "no answer from": lambda body: b"SSH-2.0-OpenSSH_9.2\r\n\r\n",
        }.items():
            result = self.status_through(frame)
            self.assertEqual((result.returncode != 0, result.stdout), (True, ""), why)
            self.assertRegex(result.stderr, why)

    def test_a_common_name_counts_only_in_a_certificate_with_no_other_names(self):
        for name, other_names, host, is_accepted in [
            ("localhost", (), "localhost", True),
            ("127.0.0.1", (), "127.0.0.1", True),
            ("other", (), "localhost", False),
            ("*.0.0.1", (), "127.0.0.1", False),
            ("localhost", ("127.0.0.9",), "localhost", False),
            ("127.0.0.1", ("127.0.0.9",), "127.0.0.1", False),
        ]:
            result = self.status_through(with_length, name, other_names, host)
            outcome = (result.returncode == 0, "cannot set up TLS" in result.stderr)
            self.assertEqual(outcome, (is_accepted, not is_accepted), (name, other_names, result.stderr))


class Libraries(ServiceTest):
    def test_programs_that_start_often_do_not_load_xerces(self):
        for program in ("bes", "bes-runner"):
            libraries = run("ldd", BIN / program).stdout
            self.assertIn("libc.so", libraries)
            self.assertNotIn("libxerces", libraries, program)


class Credentials(ServiceTest):
    def test_without_a_ca_in_the_settings_openssls_variable_counts(self):
        self.serve()
        settings = self.service.folder / "no-ca.toml"
        settings.write_text("".join(f'{key} = "{self.service.settings[key]}"\n' for key in ("endpoint", "cert", "key")))
        command = (BIN / "bes", "--config", settings, "jobs", "--count")
        self.assertIn("cannot set up TLS", run(*command, check=False).stderr)
        self.assertEqual(run(*command, env={**os.environ, "SSL_CERT_FILE": self.service.settings["ca"]}).stdout, "0\n")

    def test_a_passphrase_is_asked_for_once(self):
        self.serve()
        cert, key = self.service.issue("ann")
        run("openssl", "pkey", "-in", key, "-aes128", "-passout", "pass:opens it", "-out", key + ".locked")
        for name in "ab":
            self.service.client(cert, key).api("POST", "tokens", {"name": name})
        settings = self.service.client_settings("ann.toml", cert=cert, key=key + ".locked")
        # With no terminal, OpenSSL reads the passphrase from standard input.
        result = run(BIN / "bes", "--config", settings, "token", "revoke", "a", "b", input="opens it\n", start_new_session=True)
        self.assertEqual(result.stderr.count("pass phrase"), 1)
