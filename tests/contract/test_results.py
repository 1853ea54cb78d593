"""Results stay until their owner removes them, or until the date that a site has set and shown."""
import json
import os
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta

from support.service import BIN, run
from support.soap import job, references, tag, text, until
from support.work import WorkTest

MAKE = ("--", "sh", "-c", "head -c 2048 /dev/zero >result")


class ResultsTest(WorkTest):
    def measured(self, *arguments):
        id = self.submit(*arguments)
        until(lambda: self.files_of(id)[0], "the folder to be measured")
        return id

    def files_of(self, id):
        summary = self.admin.summary(id)
        return summary.get("files"), summary.get("fileBytes")

    def restart_with(self, setting):
        self.service.config.write_text(f"{self.service.config.read_text()}\n{setting}\n")
        self.service.restart()
        self.admin.connection.close()

    def await_expiry(self, id):
        until(lambda: id not in self.admin.ids(""), f"job {id} to expire")

    def results(self):
        return len(list(self.service.state.glob("jobs/**/result")))


class Removing(ResultsTest):
    def test_sizes_a_dry_run_and_a_removal(self):
        empty, id = self.measured("--", "true"), self.measured(*MAKE)
        self.assertEqual((self.files_of(empty), self.files_of(id)), (("none", 0), ("kept", 2048)))
        self.assertRegex(self.bes("jobs", "--mine", "--long", "--sort=-fileBytes").stdout, r"FILES.*\n.* 2K ")
        self.assertNotIn("expires", self.admin.summary(id))

        self.assertEqual(self.bes("rm", "--dry-run", id).stdout, f"{id} would remove 2K\n")
        answer = self.admin.api("DELETE", f"activities/{id}/files?dryRun=true")[1]
        self.assertEqual(answer, {"id": id, "fileBytes": 2048, "removed": False})
        remove = ("besd:RemoveActivityFiles", references(id, prefix="besd"))
        self.assertEqual(text(self.admin.call(remove[0], remove[1] + tag("besd:DryRun", "true")), ".//besd:FileBytes"), "2048")
        self.assertFault("InvalidRequestMessage", "DryRun", self.admin.call, remove[0], remove[1] + tag("bes:DryRun", "true"))
        self.assertEqual(self.results(), 1)

        self.assertEqual(self.bes("rm", id).stdout, f"{id} removed 2K\n")
        self.assertEqual((self.results(), self.files_of(id), self.admin.status(id)[0]), (0, ("removed", 0), "Finished"))
        for command in (("get", id), ("get", id, "result"), ("logs", id), ("submit", "--in-from", f"{id}:result", "--", "true")):
            self.assertRefused(f"files of job {id} were removed", *command)
        self.bes("wait", int(self.bes("rerun", id).stdout))

    def test_a_tree_that_is_deeper_than_the_longest_path(self):
        dig = "import os\nfor _ in range(25): os.mkdir('e' * 200); os.chdir('e' * 200)\nopen('f', 'w').write('x' * 2048)"
        id = self.measured("--", "python3", "-c", dig + "; os.chmod('.', 0o500)")
        self.assertEqual(self.bes("rm", id).stdout, f"{id} removed 2K\n")
        self.assertEqual(self.files_of(id), ("removed", 0))
        self.assertEqual(run("find", self.service.state, "-name", "eee*").stdout, "")

    def test_a_tree_of_many_levels_and_a_folder_that_cannot_be_entered(self):
        id = self.measured("--", "sh", "-c", f"mkdir -p {'level/' * 600} shut/inner; touch shut/file; chmod 644 shut")
        self.bes("rm", id)
        self.assertEqual(run("find", self.service.state, "-name", "level", "-o", "-name", "shut").stdout, "")

    def test_removals_at_the_same_moment_all_succeed(self):
        id = self.measured("--", "sh", "-c", "for n in 1 2 3; do mkdir $n; seq 1000 | (cd $n; xargs touch); done")
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda _: self.bes("rm", id), range(4)))
        self.assertEqual(self.files_of(id)[0], "removed")

    def test_a_filter_takes_only_ended_jobs_that_match_and_are_ones_own(self):
        self.file("input", "x")
        array = self.measured("--in", "input", "--array", "1-2", *MAKE[:3], MAKE[3] + "; [ $BES_ARRAY_INDEX = 1 ]")
        waiting = self.submit("--hold", "--in", "input", "--", "true")
        self.assertRefused("has not ended", "rm", waiting)
        self.service.user("bob")
        bobs = self.service.client_settings("bob.toml", user="bob", password="secret of bob")
        self.assertIn("no ended job", run(BIN / "bes", "--config", bobs, "rm", "--since", "1h").stderr)

        def removed(*options):
            return [one["id"] for one in json.loads(self.bes("--json", "rm", "--mine", *options).stdout)["activities"]]

        self.assertEqual((removed("--state", "Failed"), self.results()), ([array + 2], 1))
        self.assertEqual(self.files_of(array), ("kept", 2048 + 2))
        self.assertEqual((removed(), self.results(), self.files_of(array + 1)), ([array], 0, ("removed", 0)))
        self.assertEqual(len(list(self.service.state.glob("jobs/**/input"))), 1)

    def test_a_users_own_directory_and_what_links_lead_to_stay(self):
        own = self.measured("--chdir", self.here, *MAKE)
        self.bes("rm", own, self.measured("--", "ln", "-s", self.here, "way"))
        self.assertEqual(os.listdir(self.here), ["result"])

    def test_files_that_a_waiting_job_needs_stay(self):
        array, gate = self.measured("--array", "1-2", *MAKE), self.submit("--hold", "--", "true")
        waiting = self.submit("--after", gate, "--in-from", f"{array}:result", "--", "true")
        for id in (array, array + 1):
            self.assertRefused(f"job {waiting} has yet to copy", "rm", id)
        self.bes("cancel", waiting)
        self.bes("rm", array)


class Ageing(ResultsTest):
    def test_by_default_only_records_with_no_files_go(self):
        kept = [self.measured(*MAKE), self.measured("--", "echo", "output"), self.measured("--array", "1-2", *MAKE)]
        gone = [self.measured(*MAKE), self.measured("--array", "1-2", "--", "true"), self.measured("--", "true")]
        self.bes("rm", gone[0])
        self.restart_with("jobs.record_days = 0.00001")
        for id in gone:
            self.await_expiry(id)
        self.assertEqual(([one["id"] for one in self.jobs("--fold")], self.results()), (kept, 3))
        self.assertEqual(len(os.listdir(self.service.state / "jobs")), len(kept))

    def test_each_ended_job_shows_its_date(self):
        self.restart_with("jobs.keep_days = 30")
        script, gate = self.gated()
        array = self.submit("--array", "1-2", "--", "sh", "-c", f"[ $BES_ARRAY_INDEX = 1 ] || {{ {script}; }}")
        self.admin.wait(array + 1)
        self.assertNotIn("expires", self.admin.summary(array + 1))
        gate.touch()
        shown = self.bes("wait", array).stdout
        date = self.admin.summary(array + 1)["expires"]
        self.assertEqual(datetime.fromisoformat(date) - datetime.fromisoformat(self.admin.summary(array)["ended"]), timedelta(30))
        self.assertRegex(shown, f"EXPIRES.*\n.*{date}")
        self.assertEqual(text(self.admin.filter(tag("besd:InArray", array) + "<besd:Summaries/>"), ".//@expires"), date)

    def test_a_job_that_is_needed_is_spared_and_the_rest_are_called_expired(self):
        source, before, other = (self.measured(*MAKE) for _ in range(3))
        gate = self.submit("--hold", "--", "true")
        taker = self.submit("--hold", "--after", gate, "--in-from", f"{source}:result", "--", "cp", "result", self.here)
        following = job("touch", f"{self.here}/ran", rest=tag("besd:DependsOn", before))
        follower = self.admin.submit(following, tag("besd:AwaitFile", "f"))
        self.restart_with("jobs.keep_days = 0.00002")
        self.await_expiry(other)
        self.assertEqual(self.results(), 2)
        for command in ("status", "get", "logs", "rerun"):
            self.assertRefused(f"job {other} has expired", command, other)
        self.assertRefused("there is no job", "status", 1 << 40)

        self.bes("release", taker, gate)
        self.admin.upload(follower, "f", b"")
        until(lambda: sorted(os.listdir(self.here)) == ["ran", "result"], "both jobs to run")
        self.await_expiry(source)
