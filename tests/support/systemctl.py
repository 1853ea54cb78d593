"""Stands in for systemctl where no systemd runs: starts and stops what the installed unit files say."""
import os
import select
import signal
import socket
import subprocess
import sys
from pathlib import Path


def start(name):
    lines = Path(f"/usr/lib/systemd/system/{name}.service").read_text().splitlines()
    unit = dict(line.split("=", 1) for line in lines if "=" in line and not line.startswith("#"))
    user = unit.get("User", "root")
    for key, top, mode in (("StateDirectory", "/var/lib", "700"), ("RuntimeDirectory", "/run", "755")):
        if key in unit:
            subprocess.run(["install", "-d", "-o", user, "-m", mode, f"{top}/{unit[key]}"], check=True)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notices, open(f"/run/{name}.log", "a") as log:
        notices.bind(f"\0{name}")
        notices.settimeout(60)
        environment = {"PATH": "/usr/bin:/bin", "NOTIFY_SOCKET": f"@{name}"}
        if "StateDirectory" in unit:
            environment["STATE_DIRECTORY"] = f"/var/lib/{unit['StateDirectory']}"
        options = {"user": user, "group": user, "extra_groups": [], "cwd": "/", "stdout": log, "stderr": log}
        Path(f"/run/{name}.pid").write_text(str(subprocess.Popen(unit["ExecStart"].split(), env=environment, **options).pid))
        assert unit["Type"] != "notify" or notices.recv(99) == b"READY=1"


def stop(name):
    with os.fdopen(os.pidfd_open(pid_of(name))) as process:
        os.kill(pid_of(name), signal.SIGTERM)
        assert select.select([process], [], [], 60)[0]


def pid_of(name):
    return int(Path(f"/run/{name}.pid").read_text())


verb, *names = [word for word in sys.argv[1:] if word != "--now"]
for name in names:
    assert verb in ("enable", "reload", "restart")
    if verb == "enable" and "--now" not in sys.argv:
        continue
    if verb == "reload":
        os.kill(pid_of(name), signal.SIGHUP)
        continue
    if verb == "restart":
        stop(name)
    start(name)
