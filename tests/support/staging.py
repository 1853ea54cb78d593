"""Real HTTP, FTP and SSH servers on loopback, and the JSDL that stages files from them."""
import http.server
import os
import socket
import ssl
import sys
import threading
from pathlib import Path

from .pki import Holder
from .service import ME, ServiceTest, run
from .soap import find, shell, tag

BIG = bytes(range(256)) * 4096
FTP_SERVER = """
import sys
from pyftpdlib import authorizers, handlers, servers
handler = handlers.TLS_FTPHandler
# pyftpdlib 1.5.7 does not read a data connection's handshake if it comes before the command, as libcurl's does.
readable = handlers.TLS_DTPHandler.readable
handlers.TLS_DTPHandler.readable = lambda self: self._ssl_accepting or readable(self)
handler.certfile, handler.authorizer = sys.argv[2], authorizers.DummyAuthorizer()
handler.authorizer.add_user("ann", "p@ss word", sys.argv[1], perm=sys.argv[3])
server = servers.FTPServer(("127.0.0.1", 0), handler)
print(server.address[1], flush=True)
server.serve_forever()
"""


def staging(name, source=None, target=None, more=""):
    ends = (("jsdl:Source", source), ("jsdl:Target", target))
    places = "".join(tag(end, tag("jsdl:URI", uri)) for end, uri in ends if uri)
    return tag("jsdl:DataStaging", tag("jsdl:FileName", name) + places + more)


def credential(user, password):
    token = tag("wsse:UsernameToken", tag("wsse:Username", user) + tag("wsse:Password", password))
    return tag("Credential", token, xmlns="http://schemas.ogf.org/hpcp/2007/11/ac")


def flag(value):
    return tag("jsdl:CreationFlag", value)


DELETE = tag("jsdl:DeleteOnTermination", "true")


class Files(http.server.BaseHTTPRequestHandler):
    def answer(self, status, body=b"", length=None, **headers):
        self.send_response(status)
        for name, value in {"Content-Length": length or len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        self.server.asked.append((self.path, self.headers["Range"], self.headers["Authorization"]))
        if self.path.startswith("/to/"):
            self.answer(302, b"moved", Location=self.path[4:])
        elif self.path == "/busy":
            self.answer(503)
        elif self.headers["Range"]:
            start = int(self.headers["Range"][6:-1])
            self.answer(206, BIG[start:], Content_Range=f"bytes {start}-{len(BIG) - 1}/{len(BIG)}", ETag='"big"')
        elif self.path in ("/cut", "/stall"):
            self.answer(200, BIG[:1000], len(BIG), ETag='"big"')
            if self.path == "/stall":
                self.server.released.wait()
                self.wfile.write(BIG[1000:])
        else:
            self.answer(*((200, self.server.files[self.path]) if self.path in self.server.files else (404,)))

    def do_PUT(self):
        self.server.files[self.path] = self.rfile.read(int(self.headers["Content-Length"]))
        self.answer(300 if self.path == "/undecided" else 201)

    def log_message(self, *arguments):
        pass


class StagingTest(ServiceTest):
    def serve(self, settings=""):
        self.prepare('staging = {allow_loopback = true, ca_file = "ca.pem", known_hosts = "known_hosts"%s}' % settings)
        self.folder = self.service.folder
        authority = Holder(self.folder, "CN=Site")
        (self.folder / "ca.pem").write_bytes(authority.chain)
        self.host = authority.issue_for_loopback()
        self.service.start()

    def web(self, tls=False, handler=Files):
        server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler)
        server.files, server.asked, server.released = {"/a": b"A\n", "/big": BIG}, [], threading.Event()
        server.handle_error = lambda *arguments: None
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(self.host.file)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        for step in (server.server_close, server.shutdown, server.released.set):
            self.addCleanup(step)
        return server, f"http{'s' * tls}://127.0.0.1:{server.server_port}"

    def failure(self, transfers):
        id = self.admin.submit(shell("echo >out", rest=transfers))
        self.assertEqual(self.admin.wait(id)[::2], ("Failed", "staging"))
        return self.admin.reason(id)

    def sub_state(self, id):
        return find(self.admin.one("bes:GetActivityStatuses", id), "local-name(bes:ActivityStatus/fs:*)")

    def ftp(self, permissions="elradwfm"):
        """Its address. It serves the test's folder to ann."""
        command = (sys.executable, "-c", FTP_SERVER, self.folder, self.host.file, permissions)
        return f"127.0.0.1:{int(self.background(*command, stdout=-1, stderr=-3).stdout.readline())}"

    def sshd(self, sftp_options=""):
        """Its port. It takes the password sesame, and the keys in the file `authorized`."""
        if os.geteuid() != 0:
            self.skipTest("sshd checks passwords only as root")
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.folder / "host")
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        # sshd gets its own shadow file, in a mount namespace of its own.
        (self.folder / "shadow").write_text(f"{ME}:{run('openssl', 'passwd', '-6', 'sesame').stdout.strip()}:20000::::::\n")
        settings = [f"ListenAddress 127.0.0.1:{port}", f"HostKey {self.folder}/host", "PermitRootLogin yes", "PidFile none"]
        settings += [f"AuthorizedKeysFile {self.folder}/authorized", "StrictModes no"]
        settings += [f"Subsystem sftp internal-sftp {sftp_options}"]
        # From version 9.8, sshd shuts out an address after a few failed logins, which some tests mean to make.
        if b"PerSourcePenalties" in Path("/usr/sbin/sshd").read_bytes():
            settings.append("PerSourcePenalties no")
        (self.folder / "sshd").write_text("\n".join(settings))
        mounts = f"mount --bind {self.folder}/shadow /etc/shadow && mount -t tmpfs none /run && mkdir -m 755 /run/sshd"
        server = self.background(
            "unshare", "-m", "sh", "-c", f"{mounts} && exec /usr/sbin/sshd -De -f {self.folder}/sshd", stderr=-1
        )
        self.assertIn(b"listening", server.stderr.readline())
        return port

    def trust_sshd(self, port):
        (self.folder / "known_hosts").write_text(f"[127.0.0.1]:{port} {(self.folder / 'host.pub').read_text()}")
