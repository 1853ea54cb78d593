"""In a sanitizer's build, this runs after every other test."""
import os
import signal
from pathlib import Path

from support.service import ServiceTest
from support.soap import shell, until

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
        self.serve()
        id = self.admin.submit(shell("echo $PPID; sleep 600"))
        self.admin.wait(id, "Running")
        shepherd = int(until(lambda: self.admin.read(id)))
        os.kill(shepherd, signal.SIGSEGV)
        self.assertEqual(self.admin.wait(id)[2], "lost")
        self.assertIn("Sanitizer: SEGV", take_reports(f"report.{shepherd}"))
