"""Each kind of advice is followed, through sbatch and through bes. The job must then have what it needs, and no more."""
import re
from dataclasses import dataclass

from support.made_up_use import MadeUpAgents, Work
from support.service import run
from support.slurm import SlurmTest, sbatch
from support.soap import until

OPTION = r"(--[a-z-]+) ((?:gpu:)?(?:\w+:)?\d[\w:]*)"


@dataclass
class Case:
    options: str
    work: Work
    code: str
    names: str  # What the advice must say.
    by_sbatch: bool = True


CASES = {
    "threads": Case("-w big -c 8", Work(1), "serial-program", "--cpus-per-task 1"),
    "some-threads": Case("-w big -n 2 -c 8 -N 1", Work(2), "idle-processors", "--cpus-per-task 2"),
    "tasks": Case("-w big -N 1 --ntasks-per-node 8", Work(1), "serial-program", "--ntasks 1 --ntasks-per-node 1"),
    "cpus": Case("--cpus 8", Work(1), "serial-program", "--cpus 1", by_sbatch=False),
    "exclusive": Case("-w small -n 1 -c 1 --exclusive", Work(1), "serial-program", "Leave out --exclusive."),
    "all-memory": Case("-w small -n 1 --exclusive --mem 0", Work(1), "serial-program", "Also ask for --mem 100M"),
    "waiting-tasks": Case("-w big -N 1 -n 8", Work(0.2), "idle-processors", "--ntasks 1. If each task does a part"),
    "nodes": Case("-N 2 -n 2 -x small,gpua", Work(1), "idle-node", "--nodes 1 --ntasks 1"),
    "memory": Case("-w big --mem 4G", Work(1, 1000), "too-much-memory", "--mem 1200M"),
    "memory-each": Case("-w big --hint=nomultithread --mem-per-cpu 2G", Work(1, 1000), "too-much-memory", "--mem-per-cpu 1200M"),
    "memory-both": Case("-w big --mem-per-cpu 1G", Work(1, 1000), "too-much-memory", "--mem-per-cpu 600M"),
    "memory-kept": Case("-w big -c 8 --mem-per-cpu 500M", Work(1, 3000), "serial-program", "add --mem-per-cpu 1800M"),
    "little-memory": Case("-w big --mem 500M", Work(1, 490), "too-little-memory", "--mem 600M"),
    "gres": Case("--gres gpu:a100:2", Work(1, gpus=1), "idle-gpu", "--gres gpu:a100:1"),
    "gpus": Case("--gpus 2 -w gpub -N 1", Work(1, gpus=1), "idle-gpu", "--gpus 1"),
    "no-gpu": Case("--gres gpu:1 -w gpua", Work(1), "idle-gpu", "leave out --gres"),
    "slow-gpus": Case("--gpus 2 -w gpua -N 1", Work(1, gpus=2, gpu_busy=0.1), "low-gpu-use", "--gpus MODEL:1"),
    "time": Case("-w big -t 60", Work(), "too-much-time", "--time 0:02:00"),
}


class Advice(SlurmTest):
    def setUp(self):
        self.configure("PartitionName=whole Nodes=gpua OverSubscribe=EXCLUSIVE",
                       lambda before: before.replace("ThreadsPerCore=1", "ThreadsPerCore=2"))
        self.serve("use.settle_seconds = 2\n", poll=0.3)
        self.agents = MadeUpAgents(self)

    def submit(self, way, name, *options):
        """The script runs until a file with its name is there."""
        script = self.service.folder / "job.sh"
        script.write_text(f"#!/bin/sh\nuntil [ -e {self.service.folder}/$SLURM_JOB_NAME ]; do sleep 0.3; done\n")
        options = ("-J", name, "-t", "5", *options, script)
        if way == "sbatch":
            return self.outside_job(sbatch(*options))
        return int(self.service.bes("submit", "--fresh", *options).stdout)

    def use(self, id):
        return self.admin.get(f"/api/v1/activities/{id}/usage")

    def run_all(self, jobs):
        """Lets each job end once it has settled, and gives what it used."""
        def have_ended():
            uses = {name: self.use(id) for name, id in jobs.items()}
            for name, use in uses.items():
                coverage = min(use.get("memoryCoverage", 0), use.get("processorCoverage", 0))
                if coverage > 0.8 and coverage * use["wallSeconds"] > 5:
                    (self.service.folder / name).touch()
            return all(use["state"] not in ("Pending", "Running") for use in uses.values()) and uses

        return until(have_ended, "the jobs to be measured", seconds=240, pause=0.3)

    def test_advice_can_be_followed(self):
        cases = {f"sbatch-{name}": case for name, case in CASES.items() if case.by_sbatch}
        cases |= {f"bes-{name}": case for name, case in CASES.items()}
        self.agents.work = {name: case.work for name, case in cases.items()}
        first = self.run_all({name: self.submit(name.split("-")[0], name, *case.options.split()) for name, case in cases.items()})

        again = {}
        for name, case in cases.items():
            said = " ".join(one["text"] for one in first[name]["advice"])
            with self.subTest(name):
                self.assertIn(case.code, [one["code"] for one in first[name]["advice"]], first[name])
                self.assertIn(case.names, said)
            options = case.options
            for left_out in re.findall(r"(?i)leave out (--\w+)", said):
                options = re.sub(left_out + r"( [^-]\S*)?", "", options)
            # The work of two slow GPUs fits on one.
            self.agents.work[name + "-again"] = Work(1, gpus=1, gpu_busy=0.2) if case.code == "low-gpu-use" else case.work
            advised = [word for option in re.findall(OPTION, said.replace("MODEL", "a100")) for word in option]
            again[name + "-again"] = self.submit(name.split("-")[0], name + "-again", *options.split(), *advised)

        for name, use in self.run_all(again).items():
            with self.subTest(name):
                work = self.agents.work[name]
                self.assertEqual((use["state"], use["advice"]), ("Finished", []), use)
                self.assertGreaterEqual(use["requestedProcessors"] / 2, work.threads)
                self.assertGreaterEqual(use["requestedMemoryBytes"], work.mebibytes << 20)
                self.assertEqual(use["requestedGpus"], work.gpus)

    def test_no_job_is_blamed_for_what_it_could_not_refuse(self):
        jobs = {"one": ("-c1",), "cores": ("-n4", "--hint=nomultithread", "-wbig", "-N1"), "whole": ("-pwhole", "--gres=gpu:1"),
                "parts": ("-wbig", "-c2", ":", "-wsmall", "-c2", "-Jparts")}
        self.agents.work = {"cores": Work(4), "whole": Work(1, gpus=1)}
        uses = self.run_all({name: self.submit("sbatch", name, *options) for name, options in jobs.items()})
        self.assertEqual({name: use["advice"] for name, use in uses.items()}, dict.fromkeys(jobs, []))
        self.assertEqual([uses[name]["requestedProcessors"] for name in jobs], [2, 8, 32, 4])
        self.assertGreater(min(uses[name]["processorEfficiency"] for name in ("one", "cores")), 0.7)
        self.assertGreater(uses["parts"]["usedProcessors"], 1.4)
        self.assertEqual(uses["whole"]["requestedGpus"], 4)
        self.assertEqual(self.admin.ids("<besd:Wasting/>"), [])
        by_model = {row["key"]: row for row in self.admin.get("/api/v1/report?by=gpu")["rows"]}
        self.assertEqual((sorted(by_model), by_model["a100"]["jobs"]), (["", "a100"], 1))

    def test_a_job_that_ran_out_of_time_gets_more_that_slurm_accepts(self):
        ids = {way: self.submit(way, way, "-t", "1") for way in ("sbatch", "bes")}
        for way, id in ids.items():
            self.assertEqual(self.admin.wait(id, "Running")[0], "Running")
            run("scontrol", "update", "JobId=" + self.local_id(id), "EndTime=now+1")
        for way, id in ids.items():
            self.assertEqual(self.admin.wait(id)[2], "time-limit")
            advice, = self.use(id)["advice"]
            (self.service.folder / "longer").touch()
            longer = self.submit(way, "longer", "-t", "1", *re.search(OPTION, advice["text"]).groups())
            self.assertEqual(self.admin.wait(longer)[0], "Finished")
            self.assertEqual((self.use(longer)["requestedSeconds"], self.use(longer)["advice"]), (120, []))
