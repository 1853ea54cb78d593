"""A full disk, a damaged store, backups and retention."""
import os
import resource
import shutil
import sqlite3
from contextlib import closing

from support.service import ServiceTest, run
from support.soap import Fault, job, shell, until


class Disk(ServiceTest):
    def outage(self, begin, end):
        script, gate = self.gated("exit 4")
        running = self.admin.submit(shell(script))
        self.admin.wait(running, "Running")
        begin()

        def refused():
            try:
                self.admin.submit(job("true"))
            except Fault as fault:
                return fault

        self.assertRegex(str(until(refused)), "NotAcceptingNewActivitiesFault: the store cannot be written")
        gate.touch()
        self.assertEqual(self.admin.ids("")[0], running)
        end()
        self.assertEqual(self.admin.wait(running), ("Failed", "4", "exit-code"))
        self.assertEqual(self.admin.output(job("echo", "again")), b"again\n")

    def test_a_store_that_cannot_grow(self):
        self.serve()
        limit = (self.service.process.pid, resource.RLIMIT_FSIZE)
        self.outage(lambda: resource.prlimit(*limit, (4096, -1)), lambda: resource.prlimit(*limit, (-1, -1)))

    def test_a_full_disk(self):
        self.prepare()
        state = self.service.state
        state.mkdir()
        if os.geteuid() != 0 or run("mount", "-t", "tmpfs", "-o", "size=8m,mode=700", "none", state, check=False).returncode:
            self.skipTest("a small file system can be mounted only by root")
        self.addCleanup(run, "umount", "-l", state)
        self.service.start()
        self.outage(lambda: run("dd", "if=/dev/zero", f"of={state}/filler", check=False), (state / "filler").unlink)


class Files(ServiceTest):
    def setUp(self):
        self.serve()
        self.admin.wait(self.admin.submit(job("true")))
        self.store = self.service.state / "besd.db"

    def assertRefusedUntouched(self, why):
        before = self.store.read_bytes()
        result = self.service.besd("--listen", "127.0.0.1:0", check=False)
        self.assertEqual((result.returncode, self.store.read_bytes() == before), (1, True))
        self.assertRegex(result.stderr, f"{self.store} .*{why}")

    def test_a_newer_or_damaged_store_is_refused_and_left_alone(self):
        self.service.stop()
        whole = self.store.read_bytes()
        with closing(sqlite3.connect(self.store)) as database:
            database.execute("PRAGMA user_version = 99")
        self.assertRefusedUntouched("newer besd")
        for damaged in (b"", b"junk" * 2000, whole[:8192], whole[:4096] + b"\xff" * 4096 + whole[8192:]):
            self.store.write_bytes(damaged)
            self.assertRefusedUntouched("damaged")

    def test_a_backup_made_while_running_can_be_restored(self):
        copy = self.service.folder / "copy.db"
        self.service.besd("backup", copy)
        self.assertIn("exists", self.service.besd("backup", copy, check=False).stderr)
        self.admin.wait(self.admin.submit(job("false")))
        self.service.stop()
        shutil.copy(copy, self.store)
        self.service.start()
        self.assertEqual((self.admin.ids(""), self.admin.status(1)[0]), ([1], "Finished"))

    def test_old_activities_go_with_their_folders_and_ids_are_not_reused(self):
        self.admin.output(shell("mkdir locked; touch locked/f; chmod 0 locked"))
        self.service.config.write_text("jobs.keep_days = 0.00001")
        self.service.restart()
        until(lambda: not self.admin.ids(""), "the removal")
        self.assertEqual(os.listdir(self.service.state / "jobs"), [])
        self.service.restart()
        self.assertEqual(self.admin.submit(job("true")), 3)
