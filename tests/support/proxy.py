"""nginx as a reverse proxy in front of besd, and a forward proxy."""
import socket
import tempfile
from pathlib import Path

from .soap import until

POOLING = 'proxy_http_version 1.1; proxy_set_header Connection "";'


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Proxy:
    """For a ServiceTest. It shows besd's own certificate, unless `pem` names a file with another and its key."""

    def __init__(self, test, pooling=True, pem=None, port=None, locations="", serves_root=True):
        service, self.port = test.service, port or free_port()
        self.folder = folder = Path(tempfile.mkdtemp(dir=service.folder))
        self.endpoint = f"https://127.0.0.1:{self.port}/bes"
        certificate, key = pem or service.state / "server.crt", pem or service.state / "server.key"
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        passing = "proxy_pass https://besd; proxy_set_header Host $http_host; " + (POOLING if pooling else "")
        (folder / "conf").write_text(f"""
            daemon off; master_process off; pid {folder}/pid; events {{}}
            http {{
              {" ".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)}
              log_format logins "$status $http_authorization";
              access_log {folder}/requests logins;
              client_max_body_size 0;
              upstream besd {{ server 127.0.0.1:{service.port}; {"keepalive 8;" if pooling else ""} }}
              server {{
                listen 127.0.0.1:{self.port} ssl; ssl_certificate {certificate}; ssl_certificate_key {key};
                {locations}
                location / {{ {passing if serves_root else "return 404;"} }}
              }}
            }}""")
        test.background("/usr/sbin/nginx", "-e", folder / "log", "-c", folder / "conf")
        until((folder / "pid").exists, "nginx to start")

    def requests(self):
        """Of each so far, the status and then the words of its Authorization header."""
        return [line.split() for line in (self.folder / "requests").read_text().splitlines()]


class ForwardProxy:
    """tinyproxy, for a ServiceTest."""

    def __init__(self, test):
        folder, port = Path(tempfile.mkdtemp(dir=test.service.folder)), free_port()
        self.url, self.log_file = f"http://127.0.0.1:{port}", folder / "log"
        (folder / "conf").write_text(f'Listen 127.0.0.1\nPort {port}\nTimeout 60\nLogFile "{self.log_file}"\nLogLevel Info\n')
        self.log_file.touch()
        test.background("tinyproxy", "-d", "-c", folder / "conf", stderr=-3)
        until(lambda: "Accepting connections" in self.log(), "the proxy")

    def log(self):
        return self.log_file.read_text()
