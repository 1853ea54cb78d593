"""After a restore no job runs twice, and one that has finished is found finished. This runs on both back ends."""
import itertools
import os
import shutil
import signal
import sqlite3
from contextlib import closing

from support.service import SLURM, ServiceTest, run
from support.soap import ROOT, exactly, job, shell, tag, until
from support.staging import DELETE, flag, staging

HELD = tag("besd:Held", "true")


class RestoreTest(ServiceTest):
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

    def restore_over_a_damaged_store(self):
        """Only the jobs' folders can then tell what has happened since the backup."""
        self.service.stop()
        (self.service.state / "besd.db").write_bytes(b"junk" * 2000)
        said = self.service.besd("restore", self.backup).stderr
        self.service.start()
        return said

    def after_stop(self, pattern):
        self.service.stop()
        return self.service.state.glob(pattern)


class Restore(RestoreTest):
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

        self.restore_over_a_damaged_store()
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
        ann.one("besd:ReleaseActivities", waiting)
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
        until(lambda: list(self.folder.glob(f"jobs/{cancelled}-*/claim/notes")), "its folder to be closed")
        self.service.config.write_text(self.service.config.read_text() + "staging.await_seconds = 5\n")
        self.service.restart()
        self.admin.wait(self.admin.submit(job("true"), both))  # Now the two are overdue as well.
        self.restore_over_a_damaged_store()
        self.assertEqual([self.admin.wait(id)[0] for id in (done, cancelled)], ["Finished", "Cancelled"])
        self.assertEqual((self.runs("done"), self.runs("cancelled")), (1, 0))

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
        self.assertIn("are forgotten", self.restore_over_a_damaged_store())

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
        self.service.besd("restore", self.backup)
        self.assertIn(("ann",), self.service.query("SELECT name FROM user", file="before-restore-1/logins.db"))

    def change_back_end(self):
        lines = self.service.config.read_text().splitlines(keepends=True)
        slurm = ['backend.kind = "slurm"\n', "backend.poll_seconds = 0.2\n"]
        others = [line for line in lines if line not in slurm]
        self.service.config.write_text("".join(slurm + others if others == lines else others))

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
            self.restore_over_a_damaged_store()
            gate.touch()
            self.assertEqual(self.admin.wait(running), ("Failed", "3", "exit-code"))
            self.assertEqual((self.admin.wait(awaiting)[0], self.runs(name)), ("Finished", 1))


class CarryOver(RestoreTest):
    def fill_a_node(self):
        """Gives the resources of a job that must wait, and the file that lets it start."""
        until(self.admin.nodes, "the nodes")
        whole = self.whole_node()
        script, gate = self.gated()
        self.admin.wait(self.admin.submit(shell(script, resources=whole)), "Running")
        return whole, gate

    def await_queue(self, *ids):
        until(lambda: not SLURM or all(self.admin.summary(id).get("localId") for id in ids), "the jobs to reach Slurm")

    def test_cancels_and_holds_outlast_a_restore_and_its_repeat(self):
        whole, gate = self.fill_a_node()
        queued, held = (self.admin.submit(self.counted(name, resources=whole)) for name in ("queued", "held"))
        dependent = self.admin.submit(self.counted("dependent", rest=tag("besd:DependsOn", held)))
        array, part = (self.admin.submit(self.counted(name, rest=tag("besd:Array", "1-2") + HELD)) for name in ("array", "part"))
        self.await_queue(queued, held)
        self.service.besd("backup", self.backup)
        self.admin.each("bes:TerminateActivities", queued, dependent, array, part + 1)
        self.admin.one("besd:HoldActivities", held)

        self.service.stop()
        for _ in range(2):
            self.assertNotIn("come back held", self.service.besd("restore", self.backup).stderr)
        self.service.start()
        cancelled = (queued, dependent, array, array + 1, array + 2, part + 1)
        self.assertEqual({self.admin.status(id)[0] for id in cancelled}, {"Cancelled"})
        self.assertEqual(self.admin.summary(part)["arrayCancelled"], 1)
        gate.touch()
        self.admin.output(job("true", resources=whole))
        self.assertTrue(self.admin.summary(held)["held"])
        self.assertEqual([self.runs(name) for name in ("queued", "held", "dependent", "array", "part")], [0] * 5)
        self.admin.each("besd:ReleaseActivities", held, part)
        self.assertEqual([self.admin.wait(id)[0] for id in (held, part)], ["Finished", "Cancelled"])
        self.assertEqual([self.runs(name) for name in ("held", "dependent", "part")], [1, 0, 1])

    def test_a_cancel_outlasts_the_restore_of_two_backups_in_a_row(self):
        id = self.admin.submit(self.counted("cancelled", rest=tag("besd:Held", "true")))
        self.service.besd("backup", self.backup)
        self.admin.terminate(id)
        self.admin.wait(id)
        self.service.besd("backup", self.folder / "later")
        self.service.stop()
        self.service.besd("restore", self.folder / "later")
        self.service.besd("restore", self.backup)
        self.service.start()
        self.assertEqual((self.admin.wait(id)[0], self.runs("cancelled")), ("Cancelled", 0))

    def test_a_job_whose_folder_was_removed_after_its_end_does_not_run_again(self):
        id = self.admin.submit(self.counted("once", rest=HELD))
        self.service.besd("backup", self.backup)
        self.admin.one("besd:ReleaseActivities", id)
        self.admin.wait(id)
        self.restore(*self.folder.glob(f"jobs/{id}-*"))
        self.assertEqual((self.admin.status(id)[0], self.runs("once")), ("Finished", 1))

    def check_waiting_jobs_come_back_held(self, restore):
        whole, gate = self.fill_a_node()
        single = self.admin.submit(self.counted("single", resources=whole))
        array = self.admin.submit(self.counted("element", resources=whole, rest=tag("besd:Array", "1-2")))
        self.await_queue(single, array + 1, array + 2)
        self.service.besd("backup", self.backup)
        restore()
        ids = (single, array + 1, array + 2)
        until(lambda: all(("JobHeldUser" if SLURM else "after a restore") in self.admin.reason(id) for id in ids), "the holds")
        gate.touch()
        self.admin.output(job("true", resources=whole))
        self.assertEqual((self.runs("single"), self.runs("element")), (0, 0))
        self.admin.each("besd:ReleaseActivities", single, array)
        self.assertEqual([self.admin.wait(id)[0] for id in (single, array)], ["Finished"] * 2)
        self.assertEqual((self.runs("single"), self.runs("element")), (1, 2))

    def test_waiting_jobs_are_held_if_the_replaced_store_is_damaged(self):
        self.check_waiting_jobs_come_back_held(lambda: self.assertIn("come back held", self.restore_over_a_damaged_store()))

    def test_waiting_jobs_are_held_if_a_backup_is_put_in_the_stores_place(self):
        def put_in_place():
            self.service.stop()
            shutil.copy(self.backup, self.service.state / "besd.db")
            self.service.start()

        self.check_waiting_jobs_come_back_held(put_in_place)

    def test_a_job_that_comes_back_held_moves_no_file_until_it_is_released(self):
        (self.folder / "source").write_text("data")
        source, targets = f"file://{self.folder}/source", self.folder / "targets"

        def mover(name, rest=""):
            return job(rest=staging("f", source, f"file://{targets}/{name}") + rest)

        first = self.admin.submit(job("true", rest=HELD))
        after = tag("besd:DependsOn", first)
        moving, cancelled = (self.admin.submit(mover(name, after)) for name in ("moved", "cancelled"))
        ordinary = self.admin.submit(shell("cat in", rest=staging("in", source) + after))
        self.service.besd("backup", self.backup)
        self.restore_over_a_damaged_store()
        self.admin.one("besd:ReleaseActivities", first)
        ids = (moving, cancelled, ordinary)
        until(lambda: all("after a restore" in self.admin.reason(id) for id in ids), "the holds")
        self.service.restart()
        # Transfers begin in the order of their jobs' ids.
        self.assertEqual(self.admin.wait(self.admin.submit(mover("later")))[0], "Finished")
        self.assertEqual((os.listdir(targets), list(self.folder.glob(f"jobs/{ordinary}-*/files/in"))), (["later"], []))
        self.assertEqual({self.admin.status(id)[0] for id in ids}, {"Pending"})

        self.admin.terminate(cancelled)
        self.admin.each("besd:ReleaseActivities", moving, ordinary)
        self.assertEqual([self.admin.wait(id)[0] for id in ids], ["Finished", "Cancelled", "Finished"])
        self.assertEqual((sorted(os.listdir(targets)), self.admin.read(ordinary)), (["later", "moved"], b"data"))

    def test_removed_files_stay_removed(self):
        removed, kept = (self.admin.submit(self.counted(name)) for name in ("removed", "kept"))
        until(lambda: all(self.admin.summary(id).get("files") == "kept" for id in (removed, kept)), "the folders' sizes")
        self.service.besd("backup", self.backup)
        self.service.bes("rm", removed)
        self.service.stop()
        self.service.besd("restore", self.backup)
        self.restore()
        self.assertEqual([self.admin.summary(id)["files"] for id in (removed, kept)], ["removed", "kept"])
        self.assertEqual(self.admin.summary(removed)["fileBytes"], 0)

    def test_newer_activities_are_kept_with_their_keys(self):
        def keyed():
            return int(self.service.bes("submit", "--key", "k", "--", "sh", "-c", f"echo >>{self.folder}/keyed; echo out").stdout)

        self.service.besd("backup", self.backup)
        ended = keyed()
        self.admin.wait(ended)
        script, gate = self.gated("exit 3")
        running = self.admin.submit(shell(script))
        self.admin.wait(running, "Running")
        array = self.admin.submit(self.counted("element", rest=tag("besd:Array", "1-2") + HELD))
        dependent = self.admin.submit(self.counted("dependent", rest=tag("besd:DependsOn", array)))
        self.service.stop()
        for _ in range(2):
            said = self.service.besd("restore", self.backup).stderr
            self.assertIn("6 jobs that are newer than the backup are kept", said)
            self.assertNotIn("come back held", said)
        self.service.start()
        self.assertEqual((keyed(), self.runs("keyed"), self.admin.read(ended)), (ended, 1, b"out\n"))
        self.assertEqual((self.admin.status(dependent)[0], self.runs("element")), ("Pending", 0))
        gate.touch()
        self.admin.one("besd:ReleaseActivities", array)
        self.assertEqual([self.admin.wait(id)[0] for id in (running, array, dependent)], ["Failed", "Finished", "Finished"])
        self.assertEqual((self.runs("element"), self.runs("dependent")), (2, 1))

    def test_a_backup_of_an_older_format_takes_newer_activities_too(self):
        with closing(sqlite3.connect(self.backup)) as store:
            store.executescript((ROOT / "tests/fixtures/stores/format-1.sql").read_text() + "DELETE FROM activity;")
            store.executescript("DELETE FROM sqlite_sequence")
        array = self.admin.submit(self.counted("element", rest=tag("besd:Array", "1-2")))
        self.admin.wait(array)
        self.restore()
        self.assertEqual((self.admin.summary(array)["arrayFinished"], self.admin.read(array + 2)), (2, b"result\n"))

    def test_another_services_activities_are_counted_as_forgotten(self):
        if SLURM:
            self.skipTest("each service would also find the other tests' jobs in Slurm")
        self.admin.output(job("true", name="saved"))
        self.service.besd("backup", self.backup)
        self.service.stop()
        shutil.rmtree(self.service.state)
        self.service.start()
        for _ in range(2):
            self.admin.output(job("true"))
        self.assertIn("2 jobs of the replaced store do not fit", self.restore())
        self.assertEqual([self.admin.summary(id)["name"] for id in self.admin.ids("")], ["saved"])

    def test_a_cancel_is_carried_between_stores_of_different_formats(self):
        def store_of_format_1(file, change=""):
            with closing(sqlite3.connect(file)) as store:
                store.executescript((ROOT / "tests/fixtures/stores/format-1.sql").read_text())
                store.executescript("UPDATE activity SET state = 0, phase = 0, ended = NULL, reason = NULL;" + change)

        def state_after_restore():
            self.service.besd("restore", self.backup)
            state = self.service.start().admin.status(1)[0]
            self.service.stop()
            return state

        self.service.config.write_text(self.service.config.read_text() + "jobs.keep_days = 0\n")
        self.service.stop()
        (self.service.state / "besd.db").unlink()
        store_of_format_1(self.backup)
        store_of_format_1(self.service.state / "besd.db", "UPDATE activity SET state = 4, phase = 5, ended = submitted")
        self.assertEqual(state_after_restore(), "Cancelled")
        # By now the replaced store has the present format.
        self.assertEqual(state_after_restore(), "Cancelled")


class Interrupted(RestoreTest):
    def restore_until(self, calls, count):
        """Kills the restore at that one of these system calls. False if it made fewer."""
        command = (self.service.bin / "besd", "--config", self.service.config, "--state", self.service.state)
        killer = ("strace", "-f", "-o", "/dev/null", "-e", f"inject=/^{calls}:signal=KILL:when={count}")
        # The leak sanitizer cannot work in a traced process.
        result = run(*killer, *command, "restore", self.backup, check=False, env={**os.environ, "ASAN_OPTIONS": "detect_leaks=0"})
        self.assertIn(result.returncode, (0, -signal.SIGKILL), result.stderr)
        return result.returncode != 0

    def jobs_and_users(self):
        """As a service that is started now shows them, to an administrator's certificate and password."""
        self.service.start()
        by_password = self.service.client(login=("admin", self.service.settings["password"]))
        self.assertEqual(by_password.ids(""), self.admin.ids(""))
        names = [self.admin.summary(id)["name"] for id in self.admin.ids("")]
        users = self.service.besd("user", "list").stdout
        self.service.stop(signal.SIGKILL)
        return names, [name for name in ("saved", "replaced") if name in users]

    def test_a_killed_restore_leaves_one_whole_state_and_can_be_repeated(self):
        if SLURM:
            self.skipTest("the back end plays no part")
        if run("strace", "-o", "/dev/null", "true", check=False).returncode:
            self.skipTest("strace may not trace here")
        # Two services, so that no key or login of one works with the other's.
        self.service.user("saved").output(job("true", name="saved"))
        self.service.besd("backup", self.backup)
        self.service.stop()
        shutil.rmtree(self.service.state)
        self.service.start().user("replaced").output(job("true", name="replaced"))
        self.service.stop(signal.SIGKILL)  # So that its job is only in the write-ahead log.
        crashed = shutil.copytree(self.service.state, self.folder / "crashed", ignore=shutil.ignore_patterns("reserve", "*.stop"))

        found = []
        for calls in ("rename", "unlink"):
            for count in itertools.count(1):
                shutil.rmtree(self.service.state)
                shutil.copytree(crashed, self.service.state)
                if not self.restore_until(calls, count):
                    break
                if count % 2:
                    found.append(self.jobs_and_users())
                    self.assertIn(found[-1], [(["saved"], ["saved"]), (["replaced"], ["replaced"])], (calls, count))
                self.service.besd("restore", self.backup)
                self.assertEqual(self.jobs_and_users(), (["saved"], ["saved"]), (calls, count))
        self.assertEqual({names[0] for names, _ in found}, {"saved", "replaced"})
