"""nginx as a yardstick: the same bytes over the same TLS, and no other work."""
import contextlib
import socket
import subprocess

from support.soap import until

NGINX_PORT = 16830


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def nginx(service):
    """Serves the service's test folder."""
    folder = service.folder
    tls = f"ssl_certificate {service.state}/server.crt; ssl_certificate_key {service.state}/server.key; ssl_protocols TLSv1.3;"
    server = f"server {{ listen 127.0.0.1:{NGINX_PORT} ssl; {tls} root {folder}; }}"
    top = f"daemon off; master_process off; pid {folder}/nginx.pid; events {{}}"
    (folder / "nginx.conf").write_text(f"{top} http {{ access_log off; {server} }}")
    process = subprocess.Popen(["nginx", "-e", "/dev/null", "-c", folder / "nginx.conf"])
    try:
        until(lambda: listening(NGINX_PORT))
        yield
    finally:
        process.kill()
        process.wait()
