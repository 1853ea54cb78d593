"""Times, sizes and ids mean what their users mean, and bes run never leaves a job behind in silence."""
import os
import signal
import subprocess
from datetime import datetime, timedelta, timezone

from support.work import WorkTest


class Words(WorkTest):
    def test_a_time_with_no_zone_is_local(self):
        self.bes("run", "--", "true")
        for zone, hours in (("JST-9", 9), ("HST10", -10)):
            now = datetime.now(timezone(timedelta(hours=hours)))
            for spelling in ("%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M", "%Y%m%dT%H%M", "%Y-%m-%dT%H:%M+00:00"):
                start = now.astimezone(timezone.utc) if "+" in spelling else now
                for minutes, count in ((-5, "1\n"), (5, "0\n")):
                    since = (start + timedelta(minutes=minutes)).strftime(spelling)
                    listed = self.bes("jobs", "--count", "--since", since, env={**os.environ, "TZ": zone})
                    self.assertEqual(listed.stdout, count, (zone, since))

    def test_eight_digits_are_a_date_and_other_bare_numbers_are_refused(self):
        day = datetime.now(timezone.utc) - timedelta(days=2)
        report = self.bes("--json", "report", "--since", day.strftime("%Y%m%d"), env={**os.environ, "TZ": "HST10"})
        self.assertIn(day.strftime('"since":"%Y-%m-%dT10:00:00Z"'), report.stdout)
        for number in ("30", "202612", "20261301"):
            self.assertRefused("such as 2h", "jobs", "--since", number, code=2)
        self.assertRefused("needs a unit", "nodes", "--history", 24, code=2)

    def test_a_time_of_day_is_todays(self):
        hours = 12 - datetime.now(timezone.utc).hour
        noon = datetime.now(timezone(timedelta(hours=hours))).replace(minute=0, second=0)
        for words, back in (("9:00", 3), ("11:00:00", 1), ("today", 12), ("Yesterday", 36), (noon.strftime("%FT10:00%z"), 2)):
            report = self.bes("--json", "report", "--since", words, env={**os.environ, "TZ": f"ANY{-hours}"})
            moment = (noon.replace(hour=12) - timedelta(hours=back)).astimezone(timezone.utc)
            self.assertIn(moment.strftime('"since":"%FT%TZ"'), report.stdout, words)

    def test_an_empty_value_selects_nothing(self):
        self.bes("run", "--", "touch", "result")
        for option in ("--ids", "--user", "--owner", "--name", "--since", "--files", "--local-id"):
            self.assertNotEqual(self.bes("rm", option, "", check=False).returncode, 0, option)
        self.assertRefused("not an id", "rm", "--ids", "-", code=2)
        self.assertEqual(self.admin.read(1, "files"), b"result\0")

    def test_an_id_in_slurms_style_gets_a_readable_refusal(self):
        for id in ("17_3", "17:18"):
            self.assertRefused(f"'{id}' is not an id", "submit", "--after", id, "--", "true", code=2)

    def test_times_and_sizes_in_json(self):
        def submitted(**fields):
            return self.admin.api("POST", "activities", {"command": ["true"], "hold": True, **fields})

        for time, seconds in (("30", 1800), (30, 30), ("30s", 30)):
            self.assertEqual(self.admin.summary(submitted(time=time)[1]["id"])["requestedSeconds"], seconds)
        self.assertRegex(submitted(mem=4096)[1]["error"], 'mem: .*"4096M"')
        self.assertEqual(self.admin.summary(submitted(mem=1 << 20)[1]["id"])["requestedMemoryBytes"], 1 << 20)

    def test_a_hold_on_a_job_with_no_program_is_refused(self):
        self.bes("run", "--", "touch", "f")
        jsdl = self.bes("submit", "--print-jsdl", "--hold", "--in-from", "1:f", "--", "true").stdout
        self.file("copy.jsdl", jsdl.replace("<hpcpa:Executable>true</hpcpa:Executable>", ""))
        self.assertRefused("a hold stops only a program", "submit", "copy.jsdl")


class Endings(WorkTest):
    def following(self):
        command = (self.service.bin / "bes", "--config", self.service.state / "client.toml", "run", "--", "sh", "-c")
        script, self.gate = self.gated("echo more; sleep 600")
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "start_new_session": True}
        client = subprocess.Popen([*command, "echo begun; " + script], **pipes)
        self.addCleanup(client.kill)
        self.assertEqual(client.stdout.readline(), "begun\n")
        return client

    def test_sigterm_cancels_the_job(self):
        client = self.following()
        client.terminate()
        self.assertNotIn("leaving", client.communicate(timeout=60)[1])
        self.assertEqual((client.returncode, self.admin.status(1)[0]), (1, "Cancelled"))

    def test_any_other_end_names_the_job(self):
        def close_output(client):
            client.stdout.close()
            self.gate.touch()

        for id, end in enumerate((close_output, lambda client: os.killpg(client.pid, signal.SIGKILL)), start=1):
            client = self.following()
            end(client)
            self.assertIn(f"bes cancel {id}", client.stderr.read())
            self.assertEqual((client.wait() != 0, self.admin.status(id)[0]), (True, "Running"))
            self.admin.terminate(id)
