"""People are told once, in text that stays text, whatever happens to the service or the mailer."""
import email
import email.policy
import json
import os
import signal
import sqlite3
import time
from contextlib import closing

from support.made_up_use import MadeUpAgents, Work
from support.service import ME, SLURM, ServiceTest, run
from support.soap import find, until

NAME = "é\nBcc: x@example.org\n\n.\n=?utf-8?q?a?= " + "long " * 40
# One GPU, which says what the file beside it holds.
NVIDIA_SMI = """#!/bin/sh
case $1 in
  -L) echo "GPU 0: Tesla T4 (UUID: GPU-a)" ;;
  --query-gpu*) echo "GPU-a, 16000, 1, $(cat "$(dirname "$0")/gpu"), Disabled" ;;
esac
"""


class NoticeTest(ServiceTest):
    def serve_with(self, settings="", sends=True):
        channels = 'notices.sendmail = "./mailer"\nnotices.program = ["./program"]\nnotices.domain = "example.org"\n'
        sampling = "" if SLURM else "nodes.sample_seconds = 0.2\n"
        self.folder = self.prepare("use.settle_seconds = 2\n" + sampling + channels * sends + settings).folder
        mailer = 'echo >>tries; [ ! -e broken ] && cat >draft && mv draft "mail-$(date +%s%N)"'
        for name, body in (("mailer", mailer), ("program", "cat >>events")):
            (self.folder / name).write_text(f"#!/bin/sh\ncd {self.folder}\n{body}\n")
            (self.folder / name).chmod(0o755)
        (self.folder / "nvidia-smi").write_text(NVIDIA_SMI)
        (self.folder / "nvidia-smi").chmod(0o755)
        (self.folder / "gpu").write_text("0")
        self.service.environment["PATH"] = f"{self.folder}:{os.environ['PATH']}"
        if SLURM:
            until(lambda: not run("squeue", "-h").stdout, "earlier jobs to go")
        self.service.start()
        if SLURM:
            self.agents = MadeUpAgents(self)
            self.agents.work = {"idle": Work(0)}

    def submit(self, *arguments):
        return int(self.service.bes("submit", "--fresh", *arguments).stdout)

    def mails(self, event):
        files = sorted(self.folder.glob("mail-*"))
        mails = [email.message_from_bytes(file.read_bytes(), policy=email.policy.default) for file in files]
        return [mail for mail in mails if mail["X-Besd-Event"] == event]

    def events(self, event):
        lines = (self.folder / "events").read_text().splitlines() if (self.folder / "events").exists() else []
        return [one for one in map(json.loads, lines) if one["event"] == event]

    def await_a_round(self):
        """Once a later job's notice has come, whatever was due before has been sent too."""
        id = self.submit("--notify", "--hold", "--", "true")
        self.service.bes("cancel", id)
        until(lambda: any(f"Job {id} " in mail.get_content() for mail in self.mails("ended")), "a later notice")

    def await_unsent(self, count):
        """A crash between a send and its note would repeat the message."""
        unsent = "SELECT count(*) FROM notice WHERE sent IS NULL"
        until(lambda: self.service.query(unsent, file="notices.db") == [(count,)], "the sends to be noted")

    def due(self, *options):
        return json.loads(self.service.besd("notices", "--dry-run", "--json", *options).stdout)["notices"]


class Notices(NoticeTest):
    def test_one_mail_covers_an_array_and_is_not_repeated(self):
        self.serve_with()
        size = ("--mem", "2G") if SLURM else ("--mem", "600M")
        array = self.submit("-J", "idle", "--array", "1-2", *size, "--", "sleep", "600")
        mail, = until(lambda: self.mails("wasting"), "the mail")
        self.assertEqual((mail["To"], mail["Auto-Submitted"]), (f"{ME}@example.org", "auto-generated"))
        link = rf"https://127.0.0.1:\d+/\?view=job&id={array}"
        self.assertRegex(mail.get_content(), rf"(?s)Array {array} .*--mem 100M.*may need more later.*{link}")
        event, = until(lambda: self.events("wasting"), "the program")
        self.assertEqual((event["user"], {one["arrayId"] for one in event["activities"]}), (ME, {array}))

        self.await_unsent(0)
        self.service.restart()
        until(lambda: self.admin.ids("<besd:Wasting/><af:State>Running</af:State>"), "the array to be judged again")
        self.assertEqual(self.due(), [])
        self.await_a_round()
        self.assertEqual((len(self.mails("wasting")), len(self.events("wasting"))), (1, 1))

    def test_an_end_is_told_once_through_a_failing_mailer_a_crash_and_a_restore(self):
        self.serve_with()
        (self.folder / "broken").touch()
        self.admin.wait(self.submit("--", "true"))
        script, gate = self.gated("exit 3")
        id = self.submit("--notify", "--name", NAME, "--", "sh", "-c", script)
        self.service.besd("backup", self.folder / "backup")
        gate.touch()
        until(lambda: self.events("ended") and (self.folder / "tries").exists(), "the first try")
        until(lambda: b"besd_notices_waiting 1" in self.admin.http("GET", "/metrics")[1], "the metric")
        self.assertEqual([one["activities"] for one in self.due()], [[id]])
        self.await_unsent(1)
        self.service.stop(signal.SIGKILL)
        (self.folder / "broken").unlink()
        self.service.start()

        mail, = until(lambda: self.mails("ended"), "the mail")
        self.assertIsNone(mail["Bcc"])
        self.assertRegex(mail["Subject"], rf'^Job {id} \("é\\.*Bcc: x@example.org.*=\?utf-8\?.* has failed$')
        self.assertIn("exited with code 3", mail.get_content())
        self.assertNotIn("\n.\n", mail.get_content())
        self.service.stop()
        self.service.besd("restore", self.folder / "backup")
        self.service.start()
        self.await_a_round()
        self.assertEqual(len(self.mails("ended")), 2)
        self.assertEqual(sum(one["activities"][0]["id"] == id for one in self.events("ended")), 1)

    def test_a_user_gets_a_bounded_number_and_the_rest_come_together(self):
        self.serve_with("notices.per_day = 2\n")
        self.await_a_round()
        self.await_a_round()
        self.assertIn("last notice for today", self.mails("ended")[1].get_content())
        ids = [self.submit("--notify", "--array", "1-2", "--", "true") for _ in range(3)]
        until(lambda: b"besd_notices_waiting 6" in self.admin.http("GET", "/metrics")[1], "the notices to wait")
        self.assertEqual((len(self.mails("ended")), self.due()[0]["overLimit"]), (2, True))
        self.service.query("UPDATE notice SET sent = sent - 86400000", file="notices.db")
        last = until(lambda: self.events("ended")[2:], "the next day")
        self.assertEqual([sorted(one["id"] for one in event["activities"]) for event in last], [ids])

    def test_a_program_gets_every_job_of_a_large_message(self):
        self.serve_with("notices.per_day = 1\n")
        self.await_a_round()
        held = {"command": ["true"], "hold": True, "notify": True}
        ids = [self.admin.api("POST", "activities", held)[1]["id"] for _ in range(120)]
        self.service.bes("cancel", *ids)
        self.await_unsent(240)
        self.service.query("UPDATE notice SET sent = sent - 86400000", file="notices.db")
        self.await_unsent(0)
        self.assertEqual(sorted(one["id"] for one in self.events("ended")[1]["activities"]), ids)
        self.assertIn("There are 20 more", self.mails("ended")[1].get_content())

    def test_nothing_is_sent_until_the_site_asks_but_a_dry_run_shows_it(self):
        self.serve_with(sends=False)
        self.assertIn("sends no notices", self.service.bes("submit", "--fresh", "--notify", "--", "true").stderr)
        id = self.submit("-J", "idle", "--mem", "600M", "--", "sleep", "600")
        notice, = until(self.due, "the job to settle", pause=0.3)
        self.assertEqual((notice["event"], notice["user"], notice["activities"]), ("wasting", ME, [id]))
        self.assertIn("--mem 100M", self.service.besd("notices", "--dry-run").stdout)
        self.assertEqual(find(self.admin.call("besd:ListNotices"), "besd:Notice/besd:Activity/text()"), [str(id)])
        self.assertEqual([one["event"] for one in self.due("--digest")], ["wasting", "digest"])
        self.assertEqual(list(self.folder.glob("mail-*")) + list(self.service.state.glob("notices.db")), [])

    def test_files_that_will_expire_are_announced_in_time(self):
        self.serve_with("jobs.keep_days = 0.0001\n")
        id = self.submit("--", "sh", "-c", "echo result >kept")
        mail, = until(lambda: self.mails("expiring"), "the mail")
        self.assertRegex(mail.get_content(), rf"(?s)will be deleted .*bes get {id}")
        self.assertEqual(self.admin.summary(id)["files"], "kept")

    def test_each_user_and_the_operator_get_one_digest_a_week(self):
        self.serve_with('notices.operator = "hpc@lab.example"\n')
        self.await_a_round()
        self.service.stop()
        with closing(sqlite3.connect(self.service.state / "besd.db")) as store, store:
            for user, days in [("ann", days) for days in range(1, 16)] + [("bob", days) for days in range(1, 16)]:
                started = int(time.time() - days * 86400) * 1000
                store.execute(
                    "INSERT INTO activity (owner, account, project, submitted, started, ended, steps, change, state, phase,"
                    " cancel_requested, processors, gpus, wall_time, user_time, processors_measured_for, waste, processor_option)"
                    " VALUES ('2' || ?1, ?1, 'physics', ?2, ?2, ?2 + 1000, 4, 1, 2, 5, 0, 8, 0, 3600e3, ?3, 3600e3, ?4, 'cpus')",
                    (user, started, 3600_000 * (1 if user == "ann" else 8), user == "ann"),
                )
        self.service.query("UPDATE progress SET digest_until = digest_until - 8 * 86400000", file="notices.db")
        self.service.start()
        until(lambda: len(self.mails("digest")) == 3, "the digests")
        texts = {mail["To"]: mail.get_content() for mail in self.mails("digest")}
        self.assertRegex(texts["ann@example.org"], r"(?s)56\.0 processor hours \(49\.0 unused\).*--cpus 1")
        self.assertNotRegex(texts["bob@example.org"], "ann|--cpus")
        self.assertRegex(texts["hpc@lab.example"], r"(?s)physics: .*112\.0 processor hours.*\n  ann: .*\n  bob: .* of ann:")
        self.await_unsent(0)
        self.service.restart()
        self.await_a_round()
        self.assertEqual(len(self.mails("digest")), 3)

    def test_bes_run_ends_with_the_id_and_the_advice(self):
        self.serve_with(sends=False)
        result = self.service.bes("run", "--fresh", "-J", "idle", "--mem", "600M", "--", "sh", "-c", "sleep 5; echo done")
        self.assertEqual(result.stdout, "done\n")
        self.assertRegex(result.stderr, r"^bes: job \d+ ended as Finished\nbes: It used at most .* --mem 100M.\n$")


class IdleGpus(NoticeTest):
    RULE = "idle_gpus.warn_after_seconds = 1\nidle_gpus.cancel_after_seconds = 2\nnotices.events = ['ended']\n"

    def start(self, *options):
        id = self.submit("-J", "idle", "--gpu", "1", *options, "--", "sleep", "600")
        self.assertEqual(self.admin.wait(id, "Running")[0], "Running")
        return id

    def await_age(self, id, seconds):
        def age():
            return self.admin.get(f"/api/v1/activities/{id}/usage")["wallSeconds"]

        later = age() + seconds
        until(lambda: age() > later or self.admin.status(id)[0] != "Running", "time to pass", pause=0.2)
        self.assertEqual(self.admin.status(id)[0], "Running")

    def hide_gpus(self, are_hidden):
        if SLURM:
            self.agents.silent = {"gpua", "gpub"} if are_hidden else set()
        (self.folder / "gpu").write_text("[N/A]" if are_hidden else "0")

    def test_a_job_is_cancelled_only_after_a_warning_and_on_fresh_figures(self):
        self.serve_with(self.RULE)
        (self.folder / "broken").touch()
        id = self.start()
        until(lambda: self.events("wasting"), "the warning")
        self.await_age(id, 4)
        self.hide_gpus(True)
        self.await_age(id, 3)
        (self.folder / "broken").unlink()
        warning, = until(lambda: self.mails("wasting"), "the warning to be mailed")
        self.assertIn("will be cancelled", warning["Subject"])
        self.await_age(id, 4)

        self.hide_gpus(False)
        self.assertEqual(self.admin.wait(id)[::2], ("Cancelled", "idle-gpus"))
        self.assertIn("GPUs had been idle", self.admin.reason(id))
        self.assertGreater(len(self.mails("wasting")), 1, "the first warning was for an earlier spell")
        self.assertIn("cancelled for its idle GPUs", until(lambda: self.mails("ended"), "the last mail")[0]["Subject"])

    def test_exempt_jobs_are_left_alone(self):
        self.serve_with(self.RULE + ("idle_gpus.exempt_partitions = ['main']" if SLURM else f"idle_gpus.exempt_users = ['{ME}']"))
        self.await_age(self.start(), 5)
        self.assertEqual(self.mails("wasting"), [])

    def test_the_rule_is_refused_where_nobody_could_be_warned(self):
        self.prepare("idle_gpus.cancel_after_seconds = 60\n")
        self.assertIn("needs notices.sendmail", self.service.besd(check=False).stderr)
