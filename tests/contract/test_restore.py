"""After a restore no job runs twice, and one that has finished is found finished. This runs on both back ends."""
import os
import shutil

from support.service import SLURM, ServiceTest
from support.soap import exactly, job, shell, tag, until
from support.staging import DELETE, flag, staging


class Restore(ServiceTest):
    def setUp(self):
        self.serve('jobs.folder = "jobs"\n')
        self.folder = self.service.folder
        self.backup = self.folder / "backup"

    def counted(self, name, **options):
        return shell(f"echo >>{self.folder}/{name}; echo result | tee out", **options)

    def runs(self, name):
        return (self.folder / name).read_text().count("\n") if (self.folder / name).exists() else 0

    def whole_node(self):
        name, node = max(self.admin.nodes().items(), key=lambda named: named[1]["processors"])
        return tag("jsdl:CandidateHosts", tag("jsdl:HostName", name)) + exactly("TotalCPUCount", node["processors"])

    def restore(self, *lost):
        self.service.stop()
        for folder in lost:
            shutil.rmtree(folder)
        said = self.service.besd("restore", self.backup).stderr
        self.service.start()
        return said

    def test_what_has_run_since_the_backup_is_found_as_it_ended(self):
        until(self.admin.nodes, "the nodes")
        script, gate = self.gated("exit 3")
        whole = self.whole_node()
        running = self.admin.submit(shell(script, resources=whole))
        self.admin.wait(running, "Running")
        saved = staging("out", None, f"file://{self.folder}/saved", flag("append") + DELETE)
        queued = self.admin.submit(self.counted("queued", resources=whole, rest=saved))
        awaiting = self.admin.submit(self.counted("awaiting"), tag("besd:AwaitFile", "f"))
        self.service.besd("backup", self.backup)
        gate.touch()
        self.admin.upload(awaiting, "f", b"x")
        ends = [self.admin.wait(id) for id in (running, queued, awaiting)]
        self.assertEqual([end[0] for end in ends], ["Failed", "Finished", "Finished"])
        forgotten = self.admin.submit(job("true"))
        self.admin.wait(forgotten)

        self.restore()
        self.assertEqual([self.admin.wait(id) for id in (running, queued, awaiting)], ends)
        self.assertEqual([self.runs(name) for name in ("queued", "awaiting", "saved")], [1, 1, 1])
        self.assertEqual(self.admin.read(queued), b"result\n")
        self.assertGreater(self.admin.submit(job("true")), forgotten)

    def test_a_lost_state_folder_comes_back_with_its_logins_and_its_waiting_jobs(self):
        ann, holder = self.service.user("ann"), self.service.holder("Bob")
        waiting = ann.submit(self.counted("waiting"), tag("besd:AwaitFile", "f"))
        self.service.besd("backup", self.backup)
        given = [self.admin.submit(job("true")) for _ in range(5)]
        for client in (ann, holder):
            client.connection.close()

        for _ in range(2):
            self.restore(self.service.state)
            new = self.admin.submit(job("true"))
            self.assertGreater(new, max(given))
            given.append(new)
        ann.upload(waiting, "f", b"x")
        self.assertEqual((holder.wait(waiting)[0], self.runs("waiting")), ("Finished", 1))
        self.assertNotIn(b"PRIVATE KEY", b"".join(file.read_bytes() for file in self.after_stop("besd.db*")))

    def test_no_id_comes_again_after_an_old_store_or_a_backup_of_a_restore(self):
        self.service.besd("backup", self.folder / "older")
        self.admin.submit(job("true"))
        self.service.besd("backup", self.backup)
        last = max(self.admin.submit(job("true")) for _ in range(3))
        self.service.stop()
        self.service.besd("restore", self.backup)
        self.backup.unlink()
        self.service.besd("backup", self.backup)
        shutil.copy(self.folder / "older", self.service.state / "besd.db")
        self.service.besd("restore", self.backup)
        self.assertGreater(self.service.start().admin.submit(job("true")), last)

    def test_jobs_that_awaited_files_are_found_finished_or_cancelled_however_late_the_restore(self):
        both = tag("besd:AwaitFile", "f") + tag("besd:AwaitFile", "g")
        done, cancelled = (self.admin.submit(self.counted(name), both) for name in ("done", "cancelled"))
        for id in (done, cancelled):
            self.admin.upload(id, "f", b"x")
        self.service.besd("backup", self.backup)
        self.admin.upload(done, "g", b"x")
        self.admin.terminate(cancelled)
        self.admin.wait(done)
        until(lambda: not list(self.folder.glob(f"jobs/{cancelled}-*/files/f")), "the tidying")
        self.service.config.write_text(self.service.config.read_text() + "staging.await_seconds = 5\n")
        self.service.restart()
        self.admin.wait(self.admin.submit(job("true"), both))  # Now the two are overdue as well.
        self.restore()
        self.assertEqual([self.admin.wait(id)[0] for id in (done, cancelled)], ["Finished", "Cancelled"])
        self.assertEqual((self.runs("done"), self.runs("cancelled")), (1, 0))

    def after_stop(self, pattern):
        self.service.stop()
        return self.service.state.glob(pattern)

    def test_a_waiting_job_whose_folder_is_lost_too_is_never_run(self):
        waiting = self.admin.submit(self.counted("waiting"), tag("besd:AwaitFile", "f"))
        self.service.besd("backup", self.backup)
        self.admin.upload(waiting, "f", b"x")
        self.admin.wait(waiting)
        # Moved, so that no file system can give the new folder the same inode.
        os.rename(self.folder / "jobs", self.folder / "lost-jobs")
        self.restore(self.service.state)
        self.assertEqual(self.admin.status(waiting), ("Failed", "", "lost"))
        self.assertIn("restored from a backup", self.admin.reason(waiting))

    def test_a_forgotten_job_keeps_its_processors_until_it_ends(self):
        until(self.admin.nodes, "the nodes")
        self.service.besd("backup", self.backup)
        script, gate = self.gated()
        self.admin.wait(self.admin.submit(shell(script)), "Running")
        self.restore()

        def allocated():
            return sum(node["status"]["processorsAllocated"] for node in self.admin.nodes().values())

        self.assertGreater(allocated(), 0)
        gate.touch()
        until(lambda: allocated() == 0, "its end")

    def test_a_restore_that_is_refused_changes_nothing(self):
        self.service.besd("backup", self.backup)
        self.assertEqual(self.backup.stat().st_mode & 0o077, 0)
        self.assertIn("already using", self.service.besd("restore", self.backup, check=False).stderr)
        self.service.user("ann")
        before = {file: file.read_bytes() for file in self.after_stop("*") if file.is_file()}
        whole = self.backup.read_bytes()
        for damaged in (b"", b"junk" * 2000, whole[: len(whole) // 2]):
            self.backup.write_bytes(damaged)
            self.assertIn("nothing was changed", self.service.besd("restore", self.backup, check=False).stderr)
            self.assertEqual({file: file.read_bytes() for file in self.service.state.glob("*") if file.is_file()}, before)
        self.backup.write_bytes(whole)
        self.assertIn("the users have changed", self.service.besd("restore", self.backup).stderr)
        self.assertIn("ann", (self.service.state / "before-restore-1/users").read_text())

    def change_back_end(self):
        lines = self.service.config.read_text().splitlines(keepends=True)
        slurm = ['backend.kind = "slurm"\n', "backend.poll_seconds = 0.2\n"]
        self.service.config.write_text("".join(lines[2:] if lines[0] == slurm[0] else slurm + lines))

    def test_the_other_back_end_finds_a_job_finished_and_never_runs_it_again(self):
        if not SLURM:
            self.skipTest("changing the back end needs the test cluster")
        for name in ("on-slurm", "on-local"):
            script, gate = self.gated("exit 3")
            running = self.admin.submit(shell(script))
            awaiting = self.admin.submit(self.counted(name), tag("besd:AwaitFile", "f"))
            self.admin.wait(running, "Running")
            self.backup.unlink(missing_ok=True)
            self.service.besd("backup", self.backup)
            self.admin.upload(awaiting, "f", b"x")
            self.admin.wait(awaiting)
            self.change_back_end()
            self.restore()
            gate.touch()
            self.assertEqual(self.admin.wait(running), ("Failed", "3", "exit-code"))
            self.assertEqual((self.admin.wait(awaiting)[0], self.runs(name)), ("Finished", 1))
