"""Jobs that the first release left unfinished end rightly under this one, and so do another back end's."""
import fcntl
import re
import shutil
import sqlite3
from contextlib import closing

from support.service import ME, SLURM, ServiceTest, run
from support.soap import ROOT, exactly, job, shell, tag, until

FIXTURES = ROOT / "tests/fixtures"
LEFT = FIXTURES / "upgrade-1"


class UpgradeTest(ServiceTest):
    def prepare_store(self, rows):
        """Makes a state folder of format 1 that holds these rows, with this test's account and folder in them."""
        # The rows grow older with every day.
        self.prepare("jobs.keep_days = 0\nstaging.await_seconds = 1000000000")
        self.state = self.service.state
        for folder in ("jobs", "running", "staging"):
            (self.state / folder).mkdir(parents=True)
        self.state.chmod(0o700)
        with closing(sqlite3.connect(self.state / "besd.db")) as store:
            store.executescript((FIXTURES / "stores/format-1.sql").read_text())
            store.executescript("DELETE FROM activity; DELETE FROM node;" + (LEFT / rows).read_text())
            self.tokens = dict(store.execute("SELECT id, token FROM job"))
        self.change("UPDATE activity SET account = ?", ME)
        self.change("UPDATE job SET jobs_folder = ?", str(self.state / "jobs"))
        for id in self.tokens:
            (self.folder(id) / "files").mkdir(parents=True)

    def change(self, statement, *values):
        with closing(sqlite3.connect(self.state / "besd.db")) as store, store:
            store.execute(statement, values)

    def folder(self, id):
        return self.state / "jobs" / f"{id}-{self.tokens[id]}"

    def marks(self, id):
        """One line for each time that the job has run here."""
        file = self.folder(id) / "files/marks"
        return file.read_text() if file.exists() else ""


class AnyBackEnd(UpgradeTest):
    def test_a_transfer_goes_on_from_where_it_broke_off(self):
        self.prepare_store("local.sql")
        name = self.tokens[2] + ".in"
        journal = (LEFT / "staging" / name).read_text()
        # The first file has come, from a server that no longer exists. The second is a copy of it.
        (self.state / "staging" / name).write_text(journal[: journal.index('{"size before source 1"')])
        (self.folder(2) / "files/first").write_text("fetched before\n")
        self.service.start()
        self.assertEqual((self.admin.wait(2)[0], self.admin.read(2)), ("Finished", b"fetched before\n"))

    def test_a_transfer_that_ended_meanwhile_is_not_repeated(self):
        self.prepare_store("local.sql")
        journal = LEFT / "staging" / (self.tokens[2] + ".in")
        # Slurm still lists another test's job with the stored token.
        self.tokens[2] = self.tokens[2][::-1]
        self.change("UPDATE job SET token = ? WHERE id = 2", self.tokens[2])
        (self.folder(2) / "files").mkdir(parents=True)
        shutil.copy(journal, self.state / "staging" / (self.tokens[2] + ".in"))
        (self.folder(2) / "files/second").write_text("staged before\n")
        self.service.start()
        self.assertEqual((self.admin.wait(2)[0], self.admin.read(2)), ("Finished", b"staged before\n"))

    def test_a_submit_key_still_matches(self):
        self.prepare_store("local.sql")
        self.change("DELETE FROM activity WHERE id = 2")
        self.service.start()
        target = tag("jsdl:Target", tag("jsdl:URI", "FTP://ann:secret@127.0.0.1/a b/../c"))
        keyed = job(
            "true",
            name="keyed",
            project="p",
            application=tag("posix:WallTimeLimit", 60),
            resources=exactly("TotalCPUCount", 1),
            rest=tag("jsdl:DataStaging", tag("jsdl:FileName", "f") + target),
        )
        beside = tag("besd:SubmitKey", "k") + tag("besd:AwaitFile", "b") + tag("besd:AwaitFile", "a")
        self.assertEqual(self.admin.submit(keyed, beside), 3)
        self.assertFault("InvalidRequestMessage", "different job", self.admin.submit, job("true"), beside)


class Local(UpgradeTest):
    def setUp(self):
        self.prepare_store("local.sql")
        self.change("DELETE FROM activity WHERE id = 2")
        self.journal = self.state / "running" / self.tokens[1]
        whole = (LEFT / "running" / self.tokens[1]).read_text()
        self.before_result, result, rest = whole.partition('{"result"')
        self.result = result + rest

    def test_a_job_that_ended_during_the_upgrade_has_its_result(self):
        self.journal.write_text(self.before_result + self.result)
        self.service.start()
        self.assertEqual((self.admin.wait(1), self.marks(1)), (("Failed", "9", "exit-code"), ""))
        self.assertTrue((self.state / "besd.db.format-1").exists())

    def test_the_copy_from_before_the_migration_can_be_restored(self):
        self.journal.write_text(self.before_result + self.result)
        self.service.start()
        self.admin.wait(1)
        self.service.stop()
        with closing(sqlite3.connect(self.state / "besd.db.format-1")) as store:
            self.assertEqual(store.execute("PRAGMA user_version").fetchone(), (1,))
        self.service.besd("restore", self.state / "besd.db.format-1")
        self.service.start()
        self.assertEqual((self.admin.wait(1), self.marks(1)), (("Failed", "9", "exit-code"), ""))

    def test_a_shepherd_that_still_runs_is_followed(self):
        with open(self.journal, "w") as journal:
            fcntl.flock(journal, fcntl.LOCK_EX)
            print(self.before_result, end="", file=journal, flush=True)
            self.service.start()
            self.admin.output(job("true"))
            self.assertEqual(self.admin.status(1)[0], "Running")
            journal.write(self.result)
        self.assertEqual((self.admin.wait(1), self.marks(1)), (("Failed", "9", "exit-code"), ""))


class Slurm(UpgradeTest):
    def submit_as_format_1(self, id, *options):
        script = re.sub(r"/tmp/jobs/1-\w+", str(self.folder(id)), (LEFT / "batch-script.txt").read_text())
        options += ("--parsable", "--no-requeue", "-o/dev/null", f"--comment={self.tokens[id]}", f"--chdir={self.folder(id)}")
        slurm_id = run("sbatch", *options, input=script).stdout.strip()
        self.addCleanup(run, "scancel", slurm_id, check=False)
        self.change("UPDATE activity SET local_id = ? WHERE id = ? AND local_id NOT NULL", slurm_id, id)
        return slurm_id

    def test_running_and_held_jobs_each_run_once_and_a_users_hold_stays(self):
        self.prepare_store("slurm.sql")
        self.submit_as_format_1(1)
        until(lambda: self.marks(1), "the job to start")
        held = [self.submit_as_format_1(id, "--hold") for id in (2, 3, 4)]
        self.service.start()
        for id in self.tokens:
            (self.folder(id) / "files/go").touch()
        for id in (1, 3, 4):
            self.assertEqual((self.admin.wait(id), self.marks(id)), (("Failed", "9", "exit-code"), "ran\n"), id)
        self.assertEqual((self.admin.status(2)[0], self.marks(2)), ("Pending", ""))
        run("scontrol", "release", held[0])
        self.assertEqual((self.admin.wait(2)[1], self.marks(2)), ("9", "ran\n"))

    def test_a_job_stays_with_its_back_end(self):
        self.serve()
        with_slurm = self.service.config.read_text()
        script, gate = self.gated("exit 4")
        kept, given_up = self.admin.submit(shell(script)), self.admin.submit(shell(script))
        for id in (kept, given_up):
            self.admin.wait(id, "Running")
        self.service.config.write_text("")
        self.service.restart()
        self.assertIn("unfinished jobs belong to the slurm back end", self.service.log())
        self.admin.output(job("true"))
        self.assertEqual(self.admin.status(kept)[0], "Running")
        self.assertFault("CantApplyOperationToCurrentState", "Failed", self.admin.terminate, given_up)
        self.assertEqual(self.admin.status(given_up)[2], "lost")

        gate.touch()
        self.service.config.write_text(with_slurm)
        self.service.restart()
        self.assertEqual(self.admin.wait(kept), ("Failed", "4", "exit-code"))


def load_tests(loader, _all, _pattern):
    return loader.suiteClass(map(loader.loadTestsFromTestCase, (AnyBackEnd, Slurm if SLURM else Local)))
