"""Changing a job that waits, and sbatch's spellings on the command line."""
import unittest

from support.service import SLURM
from support.soap import find, references, tag, text
from support.work import WorkTest

SHOWS = "#!/bin/sh\n#SBATCH -J old -t 20 --mem-per-cpu=100\necho $SLURM_JOB_NAME\n"


class Updates(WorkTest):
    def asked(self, id):
        summary = self.admin.summary(id)
        return summary["name"], summary["requestedSeconds"], summary["requestedMemoryBytes"] >> 20

    def test_the_job_and_its_rerun_get_the_change(self):
        self.file("job.sh", SHOWS)
        id = self.submit("--hold", "job.sh")
        self.assertEqual(self.bes("update", id, "-t", "30", "--mem", "300M", "-J", "new").stdout, f"{id} updated\n")
        self.service.restart()
        self.assertEqual(self.asked(id), ("new", 1800, 300))
        self.bes("release", id)
        self.assertEqual(self.bes("logs", "--follow", id).stdout, "new\n")
        given = self.admin.get(f"/api/v1/activities/{id}/usage")
        self.assertEqual((given["requestedSeconds"], given["requestedMemoryBytes"]), (1800, 300 << 20))
        self.assertEqual(self.asked(int(self.bes("rerun", id, "--hold").stdout)), ("new", 1800, 300))
        self.assertRefused("no longer waits", "update", id, "--name", "late")

    def test_an_array_changes_whole(self):
        self.file("job.sh", SHOWS)
        array = self.submit("--hold", "--array", "1-2", "job.sh")
        self.assertRefused(f"update job {array}", "update", array + 1, "--name", "one")
        self.bes("update", array, "--name", "both")
        self.assertEqual([one["name"] for one in self.jobs()], ["both"] * 3)
        self.bes("release", array)
        self.assertEqual(self.bes("logs", "--follow", array).stdout, "both\n" * 2)

    def test_what_could_never_run_changes_nothing(self):
        id = self.submit("--hold", "--mem", "100M", "-t", "5", "--", "true")
        self.assertRefused("memory", "update", id, "--mem", "100T")
        self.assertRefused("artition", "update", id, "--partition", "none")
        self.assertRefused("give --time", "update", id, code=2)
        self.assertEqual(self.asked(id), ("true", 300, 100))

    def test_over_soap_and_in_json(self):
        id = self.submit("--hold", "--mem", "100M", "--", "true")

        def update(**changes):
            return self.admin.call("besd:UpdateActivities", references(id, 999, prefix="besd") + tag("besd:Changes", **changes))

        done, unknown = find(update(seconds=120, name="soap"), "besd:Response")
        self.assertEqual((text(done, "besd:Updated"), len(find(unknown, "besd:Fault"))), ("true", 1))
        self.assertFault("InvalidRequestMessage", "second", update, second=5)
        self.assertFault("InvalidRequestMessage", "give a time", update)
        self.assertEqual(self.admin.api("POST", f"activities/{id}/update", {"mem": "200M"})[0], 200)
        self.assertEqual(self.admin.api("POST", f"activities/{id}/update", {"cpus": 2})[0], 400)
        self.assertEqual(self.asked(id), ("soap", 120, 200))


class Spellings(WorkTest):
    def test_what_sbatch_users_type(self):
        line = "echo $SLURM_JOB_NAME $SLURM_NTASKS $SLURM_CPUS_PER_TASK $SLURM_MEM_PER_CPU; echo bad >&2"
        options = "-t5 -N 1 -n 1 -c2 -J typed -A physics -a 3 -o out-%a -e errors --mem-per-cpu 50 --here".split()
        self.assertEqual(self.bes("run", *options, "--wrap", line).stdout, "typed 1 2 50\n")
        self.assertEqual([(self.here / name).read_text() for name in ("out-3", "errors")], ["typed 1 2 50\n", "bad\n"])
        self.assertEqual((self.jobs()[0]["project"], self.jobs()[0]["requestedSeconds"]), ("physics", 300))
        self.assertRefused("--wrap takes the place", "run", "--wrap", "true", "--", "true", code=2)
        self.assertRefused("excludes", "run", "--mem", "1G", "--mem-per-cpu", "1G", "--", "true", code=2)

    def test_cpus_resizes_a_scripts_one_task(self):
        self.file("job.sh", "#!/bin/sh\n#SBATCH --ntasks=1 --cpus-per-task=64\necho $SLURM_NTASKS $SLURM_CPUS_PER_TASK\n")
        self.assertEqual(self.bes("run", "--cpus", 2, "job.sh").stdout, "1 2\n")

    def test_a_reruns_option_replaces_whatever_asked_for_the_same(self):
        id = self.submit("--mem", "100M", "--", "true")
        self.bes("wait", id)
        again = int(self.bes("rerun", id, "--hold", "--mem-per-cpu=70").stdout)
        self.assertEqual(self.admin.summary(again)["requestedMemoryBytes"], 70 << 20)

    def test_fit_reads_them_too(self):
        self.assertIn("now", self.bes("fit", "-n", 1, "-c", 1, "--mem-per-cpu", 10).stdout)
        self.assertIn("never", self.bes("fit", "-c", 1000, check=False).stdout)
        self.assertIn("never", self.bes("fit", "--gres", "gpu:none:1", check=False).stdout)

    @unittest.skipUnless(SLURM, "these need Slurm")
    def test_clusters_dependencies_and_heterogeneous_jobs(self):
        self.assertEqual(self.bes("run", "-M", "test", "-G", 1, "--wrap", "echo $SLURM_GPUS").stdout, "1\n")
        self.assertRefused("only to the cluster test", "submit", "-M", "other", "--", "true")
        self.assertRefused("--after 987654", "submit", "-d", "afterok:987654", "--", "true")
        self.assertRefused("only to the cluster test", "submit", "-n1", ":", "-n1", "-M", "other", "--wrap", "true")
        both = self.bes("run", "-n1", "-w", "small", ":", "-n", 2, "-w", "big", "--wrap", "echo $SLURM_NTASKS_HET_GROUP_1")
        self.assertEqual((both.stdout, self.jobs()[-1]["nodes"]), ("2\n", "big,small"))
