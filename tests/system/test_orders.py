"""An error in reading one job's journal holds up only that job, and loses none of its orders."""
from support.service import ServiceTest
from support.soap import job, tag, until
from support.staging import staging


class UnreadableJournal(ServiceTest):
    def setUp(self):
        self.serve()
        (self.service.folder / "source").write_text("data")
        self.gate = self.admin.submit(job("true", rest=tag("besd:Held", "true")))

    def block_one_of_two(self, journal_name):
        """Gives the job that is held up, and the folder that stands where its journal belongs."""
        rest = staging("in", f"file://{self.service.folder}/source") + tag("besd:DependsOn", self.gate)
        blocked, other = (self.admin.submit(job("cat", "in", rest=rest)) for _ in range(2))
        [(job_tag,)] = self.service.query("SELECT token FROM job WHERE id = ?", blocked)
        obstacle = self.service.state / journal_name.format(job_tag)
        obstacle.mkdir()
        self.admin.one("besd:ReleaseActivities", self.gate)
        self.assertEqual((self.admin.wait(other)[0], self.admin.read(other)), ("Finished", b"data"))
        until(lambda: "taking orders" in self.service.log(), "the error")
        self.assertNotIn("ended", self.admin.summary(blocked))
        return blocked, obstacle

    def check_runs_afterwards(self, journal_name):
        blocked, obstacle = self.block_one_of_two(journal_name)
        obstacle.rmdir()
        self.assertEqual((self.admin.wait(blocked)[0], self.admin.read(blocked)), ("Finished", b"data"))

    def test_of_the_local_executor(self):
        self.check_runs_afterwards("running/{}")

    def test_of_the_staging_executor(self):
        self.check_runs_afterwards("staging/{}.in")

    def test_a_cancel_that_comes_meanwhile_is_kept(self):
        blocked, obstacle = self.block_one_of_two("running/{}")
        self.service.client(self.service.settings["cert"], self.service.settings["key"]).connection.request(
            "POST", f"/api/v1/activities/{blocked}/cancel"
        )
        until(lambda: self.admin.summary(blocked).get("cancelRequested"), "the cancel to be stored")
        obstacle.rmdir()
        self.assertEqual((self.admin.wait(blocked)[0], self.admin.read(blocked)), ("Cancelled", b""))
