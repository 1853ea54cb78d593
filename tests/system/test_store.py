"""A full disk, a damaged store, backups and retention."""
import os
import resource
import shutil
import signal
import sqlite3
from contextlib import closing

from support.service import ServiceTest, run
from support.soap import Fault, job, shell, tag, until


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

    def on_small_disk(self):
        self.prepare()
        self.small_disk(self.service.state, 32)
        self.service.start()

    def fill(self):
        run("dd", "if=/dev/zero", f"of={self.service.state}/filler", "oflag=append", "conv=notrunc", check=False)

    def test_a_full_disk(self):
        self.on_small_disk()
        self.outage(self.fill, (self.service.state / "filler").unlink)

    def test_on_a_full_disk_besd_starts_and_cancels(self):
        self.on_small_disk()
        running = self.admin.submit(job("sleep", "600"))
        self.admin.wait(running, "Running")
        waiting = [self.admin.submit(job("true"), tag("besd:AwaitFile", "f")) for _ in range(200)]
        for how, ids in ((signal.SIGKILL, waiting[:100]), (signal.SIGTERM, waiting[100:] + [running])):
            self.service.stop(how)
            self.fill()
            self.service.start()
            self.fill()
            self.assertEqual({self.admin.terminate(id) for id in ids}, {"true"})

    def test_an_upload_that_is_too_large_gives_back_all_that_it_took(self):
        self.on_small_disk()
        (self.service.folder / "big").write_bytes(bytes(40 << 20))
        result = self.service.bes("submit", "--in", self.service.folder / "big", "--", "true", check=False)
        self.assertIn("disk is full", result.stderr)
        self.assertEqual((result.returncode, self.admin.status(1)[0]), (1, "Cancelled"))
        self.assertGreater(shutil.disk_usage(self.service.state).free, 20 << 20)
        self.assertEqual(self.admin.output(job("echo", "again")), b"again\n")

    def test_a_cancel_on_a_full_disk_deletes_nothing(self):
        self.on_small_disk()
        script, _ = self.gated()
        work = f"head -c 1500000 /dev/zero >result; [ $BES_ARRAY_INDEX = 1 ] || {{ touch waits; {script}; }}"
        array = int(self.service.bes("submit", "--array", "1-2", "--", "sh", "-c", work).stdout)
        self.admin.wait(array + 1)
        until(lambda: b"waits" in self.admin.read(array + 2, "files"), "the checkpoint")
        self.fill()
        self.assertEqual(self.admin.terminate(array), "true")
        # A stop waits for the tidying that follows a cancel.
        self.service.stop()
        self.assertEqual([file.stat().st_size for file in self.service.state.glob("jobs/*/*/files/result")], [1500000] * 2)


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
        self.assertGreater(self.admin.submit(job("true")), 2)

    def test_a_clock_that_has_jumped_deletes_nothing(self):
        awaiting = self.admin.submit(job("true"), tag("besd:AwaitFile", "f"))
        self.service.stop()
        # To besd, a past that has moved back a year is a clock that has jumped forward.
        year = 365 * 86400 * 1000
        with closing(sqlite3.connect(self.store)) as database, database:
            database.execute("UPDATE activity SET submitted = submitted - ?1, ended = ended - ?1", (year,))
        clock = self.service.state / "clock"
        clock.write_text(f"{int(clock.read_text().split()[0]) - year}\n")
        for _ in range(2):
            saved = clock.stat().st_ino
            self.service.start()
            until(lambda: clock.stat().st_ino != saved, "the first round of housekeeping")
            self.admin.output(job("true"))
            self.assertEqual((self.admin.status(1)[0], self.admin.status(awaiting)[0]), ("Finished", "Pending"))
            self.service.stop()

    def test_old_activities_go_with_their_folders_and_ids_are_not_reused(self):
        self.admin.output(shell("mkdir locked; touch locked/f; chmod 0 locked"))
        self.service.config.write_text("jobs.keep_days = 0.00001")
        self.service.restart()
        until(lambda: not self.admin.ids(""), "the removal")
        self.assertEqual(os.listdir(self.service.state / "jobs"), [])
        self.service.restart()
        self.assertEqual(self.admin.submit(job("true")), 3)
