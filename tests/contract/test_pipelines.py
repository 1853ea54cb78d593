"""Jobs that wait for others or for their owner, and jobs that run again, on both back ends."""
import json

from support.service import SLURM
from support.soap import job, tag, text, until
from support.work import WorkTest


class Pipelines(WorkTest):
    def test_three_stages_hand_their_files_on_through_a_restart(self):
        script, gate = self.gated("mkdir parts; echo 2 >parts/a; echo 3 >parts/b; echo no >other")
        first = self.submit("--", "sh", "-c", script)
        multiply = "echo $((BES_ARRAY_INDEX * $(cat parts/a) * $(cat parts/b))) >n.txt; [ ! -e other ]"
        second = self.submit("--in-from", f"{first}:parts", "--array", "1-2", "--", "sh", "-c", multiply)
        third = self.submit("--in-from", f"{second}:*.txt", "--", "sh", "-c", "grep . */n.txt")
        self.assertIn(f"job {second}", self.admin.reason(third))
        self.service.restart()
        gate.touch()
        self.bes("wait", first, second, third)
        self.assertEqual(self.bes("logs", third).stdout, "1/n.txt:6\n2/n.txt:12\n")

    def test_a_failure_passes_down_the_line_unless_any_end_will_do(self):
        script, gate = self.gated("false")
        good, bad = self.submit("--", "true"), self.submit("--", "sh", "-c", script)
        second = self.submit("--after", f"{good},{bad}", "--array", "1-2", "--", "true")
        third = self.submit("--after", second, "--", "true")
        tidying = self.submit("--after-any", f"{bad},{third}", "--", "true")
        self.assertEqual(self.admin.status(tidying)[0], "Pending")
        gate.touch()
        self.assertEqual(self.admin.wait(tidying)[0], "Finished")
        late = self.submit("--after", bad, "--", "true")
        for id in (second, second + 1, third, late):
            self.assertEqual(self.admin.status(id), ("Failed", "", "dependency"))

    def test_a_file_that_the_earlier_job_lacks(self):
        id = self.submit("--in-from", f"{self.submit('--', 'true')}:missing", "--", "true")
        self.assertEqual(self.admin.wait(id)[2], "staging")
        self.assertIn("missing", self.admin.reason(id))

    def test_two_inputs_of_one_name_do_not_replace_each_other(self):
        sources = [f"--in-from={self.submit('--', 'sh', '-c', f'echo {word} >result')}:result" for word in ("a", "bb")]
        self.assertRefused("already has another 'result'", "run", *sources, "--", "true")

    def test_only_what_its_owner_may_read(self):
        theirs, bob = self.submit("--", "true"), self.service.user("bob")
        for relation in (
            tag("besd:DependsOn", theirs),
            tag("besd:InputFrom", "x", activity=theirs),
            tag("besd:SameInputsAs", theirs),
        ):
            self.assertFault("NotAuthorized", "someone else's", bob.submit, job("true", rest=relation))
        self.assertRefused("no job 9999", "submit", "--after", 9999, "--", "true")
        self.assertRefused("inside that job", "submit", "--in-from", f"{theirs}:../x", "--", "true")


class Holds(WorkTest):
    def test_a_held_job_outlasts_a_restart_and_later_jobs(self):
        single, array = self.submit("--hold", "--", "true"), self.submit("--hold", "--array", "1-2", "--", "true")
        self.service.restart()
        self.bes("run", "--", "true")
        self.assertEqual([one.get("held") for one in self.jobs("--state", "Pending")], [True] * 4)
        self.assertIn("held", self.bes("why", single).stdout)
        self.bes("release", single, array)
        self.bes("wait", single, array)
        self.assertRefused("no longer waits", "hold", single)

    def test_a_job_that_waits_for_its_turn_is_held_over_every_protocol(self):
        script, gate = self.gated()
        whole_node = ("--exclusive", "--hosts", "small") if SLURM else ("--exclusive",)
        self.admin.wait(self.submit(*whole_node, "--", "sh", "-c", script), "Running")
        id = self.submit(*whole_node, "--", "true")
        until(lambda: not SLURM or self.admin.summary(id).get("localId"))
        self.assertEqual(text(self.admin.one("besd:HoldActivities", id), "besd:Held"), "true")
        until(lambda: "held" in self.admin.reason(id).lower())
        gate.touch()
        self.bes("run", *whole_node, "--", "true")
        self.assertEqual(self.admin.status(id)[0], "Pending")
        status, body = self.admin.http("POST", f"/api/v1/activities/{id}/release")
        self.assertEqual((status, json.loads(body).get("held")), (200, None))
        self.bes("wait", id)


class Reruns(WorkTest):
    def test_new_options_and_the_same_inputs(self):
        self.file("data/a", "one\n")
        self.file("b", "two\n")
        self.file("typed", "three\n")
        inputs = ("--in", "data", "--in", "b", "--stdin", "typed")
        id = self.submit(
            *inputs, "--name", "old", "--time", "5m", "--env", "A=1", "--", "sh", "-c", "cat data/a b -; echo $A; ls made; >made"
        )
        self.bes("wait", id)
        self.file("data/a", "changed here\n")
        self.file("b", "new\n")
        again = int(self.bes("rerun", id, "--name", "new", "--env", "A=2", "--in", "b").stdout)
        self.bes("wait", again)
        self.assertEqual(self.bes("logs", again).stdout, "one\nnew\nthree\n2\n")
        self.assertEqual([self.admin.summary(again)[key] for key in ("name", "requestedSeconds")], ["new", 300])
        self.assertRefused("nothing of", "rerun", "--failed", id)

    def test_an_old_input_replaces_nothing_in_the_users_own_folder(self):
        self.file("settings", "old")
        self.bes("run", "--in", "settings", "--", "true")
        self.file("settings", "edited")
        again = int(self.bes("rerun", self.jobs()[0]["id"], "--chdir", self.here).stdout)
        self.assertEqual((self.admin.wait(again)[2], (self.here / "settings").read_text()), ("staging", "edited"))
        self.assertRefused(f"works in '{self.here}'", "get", again, "settings")

    def test_an_input_that_the_job_changed_is_not_passed_off_as_the_same(self):
        self.file("a", "one\n")
        self.bes("run", "--in", "a", "--", "sh", "-c", "echo more >>a")
        again = int(self.bes("rerun", self.jobs()[0]["id"]).stdout)
        self.assertEqual(self.admin.wait(again)[2], "staging")
        self.assertIn("send it again", self.admin.reason(again))
