"""The shape that docs/architecture.md describes: which folder may use which, and which threads there are."""
import re
import unittest
from pathlib import Path

from support.service import ServiceTest
from support.soap import ROOT, job

# What the code in a folder must never include, directly or through other headers.
FORBIDDEN = {
    "service/protocols": ["service/core/store", "service/core/engine", "service/execution", "service/accounts"],
    "service/protocols/web": ["service/protocols/soap", "service/formats/wire", "generated/soapH.h"],
    "service/protocols/soap": ["service/protocols/web"],
    "service/core": ["service/protocols", "service/formats", "service/execution"],
    "service/execution/batch": ["service/execution/slurm"],
    "service/model": ["service/core", "service/execution", "service/accounts", "service/formats", "service/protocols"],
    "dynattrs": ["service"],
    "common": ["service", "dynattrs"],
}


def sources(folder):
    files = [file for file in (ROOT / folder).rglob("*") if file.suffix in (".h", ".cpp")]
    assert files, folder
    return files


def included_by(files):
    found, unread = set(), list(files)
    while unread:
        for name in set(re.findall(r'#include "(.*)"', unread.pop().read_text())) - found:
            found.add(name)
            if (ROOT / name).exists():
                unread.append(ROOT / name)
    return found


class Folders(unittest.TestCase):
    def test_includes_run_one_way(self):
        for folder, forbidden in FORBIDDEN.items():
            used = included_by(sources(folder))
            self.assertEqual([name for name in used if name.startswith(tuple(forbidden))], [], folder)

    def test_the_tracker_knows_nothing_of_slurm(self):
        for file in sources("service/execution/batch"):
            self.assertNotRegex(file.read_text(), "(?i)slurm|sbatch|squeue|scontrol", file)

    def test_only_the_edge_and_the_driver_read_sbatchs_words(self):
        for file in sources("service/model") + sources("service/core") + sources("service/execution/batch"):
            if file.stem != "job_spec":
                self.assertNotRegex(file.read_text(), r"[.>]scheduler_options\b", file)


class Threads(ServiceTest):
    def test_every_thread_has_a_name_that_the_docs_explain(self):
        self.serve()
        self.admin.output(job("true"))
        names = [file.read_text().strip() for file in Path(f"/proc/{self.service.process.pid}/task").glob("*/comm")]
        self.assertLess(len(names), 32)
        self.assertEqual(names.count("besd"), 1)
        for name in set(names):
            self.assertIn(f"| `{name}` |", (ROOT / "docs/architecture.md").read_text())
