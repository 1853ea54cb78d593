"""A job's logs are its own, or are refused with the cause."""
import os

from support.soap import until
from support.work import WorkTest


class Logs(WorkTest):
    def ended(self, *arguments):
        id = self.submit("--chdir", self.here, *arguments)
        self.admin.wait(id)
        return id

    def assertNoLog(self, id, why):
        result = self.bes("logs", id, check=False)
        self.assertEqual((result.returncode, result.stdout), (1, ""))
        self.assertIn(why, result.stderr)
        self.assertIn(why, self.admin.api("GET", f"activities/{id}/stdout")[1]["error"])

    def test_a_later_job_writes_the_same_file(self):
        self.file("job.sh", "#!/bin/sh\n#SBATCH -o job.out\necho $1\n")
        first, second = self.ended("job.sh", "one"), self.ended("job.sh", "two")
        self.assertNoLog(first, "another job has written")
        self.assertEqual(self.bes("logs", second).stdout, "two\n")

    def test_jobs_write_the_same_file_at_once(self):
        script, gate = self.gated()
        self.file("job.sh", f"#!/bin/sh\n#SBATCH -o %x.out\n{script}\n")
        ids = [self.submit("--chdir", self.here, "job.sh") for _ in range(2)]
        until(lambda: all(self.admin.summary(id).get("started") for id in ids), "both to start")
        for id in ids:
            self.assertNoLog(id, "another job has written")

    def test_something_else_writes_it_later(self):
        self.file("job.sh", "#!/bin/sh\n#SBATCH -o job.out\necho mine\n")
        id = self.ended("job.sh")
        ended = self.file("now", "").stat().st_mtime
        until(lambda: self.file("job.out", "mine\nelse\n").stat().st_mtime > ended + 2, "a later time")
        self.assertNoLog(id, "since the job ended")

    def test_it_is_replaced_at_once_or_by_an_older_file(self):
        self.file("job.sh", "#!/bin/sh\n#SBATCH -o job.out\necho mine\n")
        id = self.ended("job.sh")
        for text in ("no\n", "a longer line by another job\n"):
            os.utime(self.file("job.out", text), (1, 1))
            self.assertNoLog(id, "since the job ended")
        (self.here / "job.out").unlink()
        self.assertNoLog(id, "moved or deleted")

    def test_elements_share_a_file_only_with_those_of_their_index(self):
        self.file("job.sh", "#!/bin/sh\n#SBATCH -o out_%a\necho same\n")
        first, second = self.ended("--array=1-2", "job.sh"), self.ended("--array=2-3", "job.sh")
        self.assertEqual((self.bes("logs", first + 1).stdout, self.bes("logs", second).stdout), ("same\n", "same\n" * 2))
        self.assertNoLog(first + 2, "another job has written")

    def test_the_script_moves_it(self):
        self.file("job.sh", "#!/bin/sh\necho mine; mv slurm-*.out kept\n")
        self.assertNoLog(self.ended("job.sh"), "moved or deleted")
        self.assertIn("moved or deleted", self.bes("run", "job.sh").stderr)

    def test_a_job_that_appends_has_only_its_own_part(self):
        self.file("all.log", "earlier\n")
        self.file("job.sh", "#!/bin/sh\n#SBATCH -o all.log --open-mode=append\nseq 3\n")
        id = self.ended("job.sh")
        self.assertEqual((self.bes("logs", id).stdout, self.bes("logs", "--tail", 1, id).stdout), ("1\n2\n3\n", "3\n"))
        self.assertEqual(self.admin.http("GET", f"/api/v1/activities/{id}/stdout", None, {"Range": "bytes=2-"}), (206, b"2\n3\n"))
