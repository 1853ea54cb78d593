"""In a sanitizer's build, this runs after every other test."""
import os
import signal
import socket
import subprocess
from pathlib import Path

from support.service import BIN, ServiceTest
from support.soap import until

REPORTS = Path(os.environ["BESD_SANITIZER_REPORTS"])


def take_reports(pattern):
    texts = []
    for file in REPORTS.glob(pattern):
        texts.append(file.read_text(errors="replace"))
        file.unlink()
    return "\n".join(texts)


class Reports(ServiceTest):
    def test_no_runner_or_launcher_left_a_report(self):
        reports = take_reports("report.*")
        self.assertFalse(reports, "\n" + reports)

    def test_a_fault_in_a_runner_would_have_left_one(self):
        ours, theirs = socket.socketpair()
        with ours, theirs:
            runner = self.background(BIN / "bes-runner", stdin=theirs, stderr=subprocess.DEVNULL, env={}, umask=0o077)
            until(lambda: "Umask:\t0022" in Path(f"/proc/{runner.pid}/status").read_text(), "the runner to start")
            runner.send_signal(signal.SIGSEGV)
            runner.wait(60)
        self.assertIn("Sanitizer: SEGV", take_reports(f"report.{runner.pid}"))
