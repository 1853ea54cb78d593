"""A scan is one thing, from its table to its mended results, on both back ends."""
import json
import signal
import subprocess

from support.service import SLURM, run
from support.soap import job, shell, tag, until
from support.work import WorkTest

FLAKY = """echo $BES_ARRAY_INDEX >>$MARKS; echo "$BES_ARRAY_INDEX $RUN" >result
case " $FAILS " in *" $BES_ARRAY_INDEX "*) exit 3; esac"""


class Tables(WorkTest):
    def test_each_row_is_an_element_and_its_values_stay_text(self):
        rows = 'Scan of March;;\r\n\r\nname;learning rate;note\r\n'
        rows += '007;1,50;"a;""b""\nc"\r\n;;\r\né;1e-3;$(id) `id` \' * \\\r\nx;;\r\n'
        self.file("params.csv", rows.encode("utf-16"))
        self.file("job.sh", '#!/bin/sh\nprintf "%s|" $SLURM_ARRAY_TASK_ID "$name" "$learning_rate" "$note" $#\n')
        result = self.bes("run", "--each", "params.csv", "job.sh")
        self.assertEqual(result.stdout, '1|007|1,50|a;"b"\nc|0|2|é|1e-3|$(id) `id` \' * \\|0|3|x|||0|')
        self.assertIn("3 rows, with the variables name, learning_rate, note", result.stderr)
        if SLURM:
            self.assertEqual(len({one["localId"].split("_")[0] for one in self.jobs()[1:]}), 1)

    def test_a_table_in_json_and_in_soap(self):
        in_json = self.admin.api("POST", "activities", {"wrap": "echo $a", "each": [{"a": "01"}, {"a": " x,y"}]})[1]["id"]
        in_soap = self.admin.submit(shell("echo $a", rest=tag("besd:Each", "a,b\nno,\nyes,") + tag("besd:Array", 2)))
        self.service.restart()
        self.bes("wait", in_json, in_soap)
        self.assertEqual(self.bes("logs", in_json, in_soap).stdout, "01\nx,y\nyes\n")
        self.assertTrue(self.admin.get(f"/api/v1/activities/{in_json}/document")["jobIsComplete"])

    def test_a_table_that_cannot_be_meant_submits_nothing(self):
        for content, options, words in (
            ("a,b\n1,2\n3\n", (), "line 3 has 1 values"),
            ("a\nä\n".encode("cp1252"), (), "line 2 is not plain text in UTF-8"),
            ("a\n1\n", ("--env", "a=2"), "another variable called a"),
            ("a\n1\n", ("--array", "1-2"), "numbered from 1 to 1"),
        ):
            self.assertRefused(words, "submit", "--each", self.file("params.csv", content), *options, "--", "true")
        self.assertEqual(self.jobs(), [])


class Mending(WorkTest):
    def scan(self, fails, *options):
        self.marks = self.here / "marks"
        variables = ("--env", f"MARKS={self.marks}", *self.as_run(1, fails))
        array = self.submit("--array", "1-4", *variables, *options, "--", "sh", "-c", FLAKY)
        self.admin.wait(array)
        return array

    def as_run(self, number, fails):
        return ("--env", f"RUN={number}", "--env", f"FAILS={fails}")

    def rerun(self, id, number, fails="", *options):
        return int(self.bes("rerun", id, "--failed", *self.as_run(number, fails), *options).stdout)

    def counts(self, array):
        summary = self.admin.summary(array)
        return [summary[name] for name in ("state", "arrayFinished", "arrayFailed", "arrayCancelled")]

    def test_the_first_array_is_the_mended_whole(self):
        first = self.scan("2 3")
        self.bes("get", first)
        remarks = self.bes("status", first).stderr
        self.assertIn(f"element 2, job {first + 2}: the job exited with code 3; the same for element 3", remarks)
        second = self.rerun(first, 2, "3", "--hold")
        self.assertEqual(self.counts(first), ["Running", 2, 0, 0])
        merge = self.submit("--in-from", f"{first}:result", "--after-any", first, "--", "sh", "-c", "cat */result")
        self.service.restart()
        self.bes("release", first)
        self.assertEqual(self.bes("wait", first, merge, check=False).returncode, 1)
        self.assertEqual((self.counts(first), self.bes("logs", merge).stdout), (["Failed", 3, 1, 0], "1 1\n2 2\n3 2\n4 1\n"))

        third = self.rerun(second, 3)
        merged = self.bes("run", "--in-from", f"{first}:result", "--", "sh", "-c", "cat */result").stdout
        self.assertEqual(merged, "1 1\n2 2\n3 3\n4 1\n")
        self.bes("wait", first, second, third)
        self.bes("get", first)
        results = [file.read_text() for file in sorted(self.here.glob("activity-*/*/result"))]
        self.assertEqual(results, ["1 1\n", "2 2\n", "3 3\n", "4 1\n"])
        links = [(one.get("rerunOf"), one.get("rerunAs")) for one in map(self.admin.summary, (first, second, third))]
        self.assertEqual(links, [(None, third), (first, third), (second, None)])
        self.assertEqual(self.admin.ids(tag("besd:LatestOf", first)), [first + 1, first + 4, second + 1, third + 1])
        self.assertEqual(sorted(self.marks.read_text().split()), list("1223334"))

    def test_the_same_rerun_is_made_once(self):
        first = self.scan("2 3")
        command = [self.service.bin / "bes", "--config", self.service.state / "client.toml", "rerun", first, "--failed", "--hold"]
        command += self.as_run(2, "3")
        clients = [self.background(*command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) for _ in range(4)]
        (second,) = {int(client.stdout.read()) for client in clients}
        self.assertRefused(f"still to run in job {second}", "rerun", first, "--failed", "--mem", "64M")
        self.assertEqual(self.admin.api("POST", f"activities/{first}/rerun", {"failed": True})[0], 409)
        self.bes("release", second)
        self.admin.wait(first)

        third = self.rerun(first, 3, "", "--key", "k")
        self.bes("wait", first)
        self.assertEqual((self.rerun(first, 3), self.rerun(first, 3, "", "--key", "k")), (third, third))
        self.assertRefused("nothing is left to mend", "rerun", first, "--failed", "--mem", "64M")
        self.assertEqual(sorted(self.marks.read_text().split()), list("1223334"))

    def test_a_further_rerun_keeps_what_the_last_one_mended(self):
        self.file("code", "first")
        script = 'echo $(cat code) $RUN >result; [ $BES_ARRAY_INDEX -le $RUN ] || { touch partial; exit 1; }'
        first = self.submit("--array", "1-4", "--in", "code", "--env", "RUN=1", "--wrap", script)
        self.admin.wait(first)
        self.bes("get", first)
        self.file(f"activity-{first}/2/notes", "mine")
        self.file("code", "second")
        again = ("rerun", first, "--failed", "--in", "code", "--env", "RUN=2", "--sbatch=--nice=0", "--key", "k")
        second = self.bes(*again).stdout
        self.admin.wait(first)
        self.assertEqual(self.bes(*again).stdout, second)
        self.bes("rerun", first, "--failed", "--env", "RUN=3")
        self.admin.wait(first)
        self.admin.api("POST", f"activities/{first}/rerun", {"failed": True, "env": {"RUN": "4"}})
        self.bes("wait", first)

        self.assertIn(".bes-earlier", self.bes("get", first).stderr)
        self.assertNotIn(".bes-earlier", self.bes("get", first).stderr)
        folder = self.here / f"activity-{first}"
        results = [file.read_text() for file in sorted(folder.glob("?/result"))]
        self.assertEqual(results, ["first 1\n", "second 2\n", "second 3\n", "second 4\n"])
        kept = [len(list(folder.glob(pattern))) for pattern in ("?/partial", ".bes-earlier/*/partial", "2/notes")]
        self.assertEqual(kept, [0, 3, 1])

    def test_a_rerun_can_read_its_own_array_and_never_waits_for_it(self):
        first = self.scan("2")
        take = ("--in-from", f"{first}:result")
        self.assertRefused(f"add --after-any {first}", "rerun", first, "--failed", *take)
        second = self.rerun(first, 2, "2", "--hold", "--after-any", first, *take)
        waiting = self.submit("--after-any", first, "--", "true")
        self.bes("release", second)
        self.bes("wait", waiting)
        third = self.rerun(first, 3)
        self.bes("wait", first)
        self.bes("get", third + 1, "2/result")
        self.assertEqual((self.here / "2/result").read_text(), "2 2\n")

        held = self.submit("--array", "1-2", "--hold", "--", "true")
        self.bes("cancel", held + 1)
        waiting = self.submit("--after-any", held, "--", "true")
        self.assertRefused("would wait for this rerun", "rerun", held + 1, "--failed", "--after", waiting)
        self.bes("cancel", held)

    def test_a_mended_table_keeps_the_rows_that_finished(self):
        first = self.submit("--each", self.file("params.csv", "x\n1\nbad\n3\n"), "--array", "%1", "--wrap", "[ $x != bad ]")
        self.admin.wait(first)
        for rows, words in (("x\n2\n", "has 1 rows, and had 3"), ("x\n1\n3\n2\n", "row 3 has finished with other")):
            self.assertRefused(words, "rerun", first, "--failed", "--each", self.file("params.csv", rows))
        self.bes("rerun", first, "--failed", "--each", self.file("params.csv", "x,more\n1,\n2,a\n3,\n"))
        self.bes("wait", first)

    def test_a_cancel_of_the_first_array_stops_its_rerun(self):
        first = self.scan("4")
        second = self.rerun(first, 2, "", "--hold")
        self.bes("cancel", first)
        self.assertEqual((self.counts(first), self.counts(second)), (["Cancelled", 3, 0, 1], ["Cancelled", 0, 0, 1]))
        self.rerun(first + 4, 3)
        self.bes("wait", first)

    def test_a_scan_in_a_folder_of_ones_own(self):
        script = "echo $RUN >result-$BES_ARRAY_INDEX; [ $RUN$BES_ARRAY_INDEX != 12 ]"
        first = self.submit("--array", "1-2", "--chdir", self.here, "--env", "RUN=1", "--", "sh", "-c", script)
        self.admin.wait(first)
        self.assertIn("stays as it is", self.bes("rerun", first, "--failed", "--chdir", self.service.folder).stderr)
        self.assertEqual(self.counts(first), ["Failed", 1, 1, 0])
        self.rerun(first, 2)
        self.assertEqual(self.bes("run", "--in-from", f"{first}:result-*", "--", "sh", "-c", "cat result-*").stdout, "1\n2\n")

    def test_a_restore_keeps_the_mending(self):
        first = self.scan("2")
        backup = self.service.folder / "backup"
        self.service.besd("backup", backup)
        self.rerun(first, 2)
        self.bes("run", "--data", self.file("data", "kept"), "--after", first, "--", "true")
        self.service.stop(signal.SIGTERM)
        self.service.besd("restore", backup)
        self.service.start()
        self.assertEqual(self.counts(first), ["Finished", 4, 0, 0])
        self.assertEqual([one["name"] for one in self.admin.get("/api/v1/data")["data"]], ["data"])


class Retries(WorkTest):
    def run_out_of_time(self, id, attempt):
        """Slurm's shortest limit is a minute."""
        def running():
            job = self.admin.summary(id)
            return job.get("retried", 0) == attempt and "started" in job and self.admin.read(id) and job

        if SLURM:
            run("scontrol", "update", f"JobId={until(running, 'the attempt')['localId']}", "EndTime=now+1")

    def test_an_element_that_runs_out_of_time_gets_more_and_a_failure_of_its_own_does_not(self):
        self.file("params.csv", "does\nexit 0\nexit 1\n[ -e checkpoint ] || { touch checkpoint; exec sleep 600; }\n")
        script = f'echo $BES_ARRAY_INDEX | tee -a {self.here}/marks; eval "$does"'
        array = self.submit("--each", "params.csv", "--retries", 2, "--time", "10m" if SLURM else "2s", "--wrap", script)
        self.run_out_of_time(array + 3, 0)
        self.admin.wait(array)
        elements = self.jobs("--array", array)
        ends = [(one["state"], one.get("retried")) for one in elements]
        self.assertEqual(ends, [("Finished", None), ("Failed", None), ("Finished", 1)])
        self.assertRegex(elements[2]["retryReason"], "(time limit|TIMEOUT).*the retry gets (4s|2m)")
        self.assertEqual(sorted((self.here / "marks").read_text().split()), list("1233"))
        self.assertEqual(self.bes("logs", array + 3).stdout, "3\n")

    def test_a_retry_keeps_a_whole_copy_of_its_inputs_and_replaces_a_broken_one(self):
        self.file("in/put", "whole\n")
        # The first element leaves its folder as a failure in the middle of the copy would.
        script = """[ ! -e tried ] || exec cat in/put
        touch tried; echo checkpoint >in/put; [ $BES_ARRAY_INDEX = 2 ] || rm $BES_JOB_FOLDER/whole-copy
        echo waiting; exec sleep 600"""
        array = self.submit("--array", "1-2", "--in", "in", "--retries", 1, "--time", "10m" if SLURM else "2s", "--wrap", script)
        for element in (array + 1, array + 2):
            self.run_out_of_time(element, 0)
        self.bes("wait", array)
        self.assertEqual(self.bes("logs", array).stdout, "whole\ncheckpoint\n")

    def test_a_cancel_is_not_retried(self):
        id = self.submit("--retries", 3, "--", "sleep", 600)
        self.admin.wait(id, "Running")
        self.bes("cancel", id)
        self.assertEqual((self.admin.wait(id)[0], self.admin.summary(id).get("retried")), ("Cancelled", None))


class Waiting(WorkTest):
    def test_a_timeout_leaves_the_job_alone_and_holds_while_the_service_is_away(self):
        id = self.submit("--hold", "--", "true")
        result = self.bes("--json", "wait", id, "--timeout", "1s", check=False)
        self.assertEqual((result.returncode, json.loads(result.stdout)["activities"][0]["state"]), (124, "Pending"))
        self.service.stop()
        self.assertRefused("has not answered in time", "wait", id, "--timeout", 1, code=124)
        self.service.start()
        self.bes("release", id)
        self.bes("wait", id, "--timeout", "10m")

    def test_output_about_200_elements_fits_on_a_screen(self):
        if SLURM:
            self.skipTest("the client prints the same for both back ends, and Slurm is slow to run so many")
        script = "[ $((BES_ARRAY_INDEX % 5)) != 0 ] || exit $((BES_ARRAY_INDEX % 8 + 1)); echo >result"
        array = self.admin.submit(shell(script, rest=tag("besd:Array", "1-200")))
        held = self.admin.submit(job("true", rest=tag("besd:Array", "1-200") + tag("besd:Held", "true")))
        for command in (
            *((name, array) for name in ("wait", "status", "why", "usage", "logs", "get")),
            ("wait", "--array", array),
            ("get", array, "result"),
            ("rm", "--array", array),
            ("rm", array),
            ("get", array),
            ("cancel", "--array", held),
        ):
            result = self.bes(*command, check=False)
            self.assertLess(len((result.stdout + result.stderr).splitlines()), 24, command)
            if command[-1] == "result":
                self.assertIn("element 5: ", result.stderr)
        self.assertEqual(len(list(self.here.glob(f"activity-{array}/*/result"))), 160)
