"""Runs each script through sbatch and through bes, and compares all that either leaves behind."""
import json
import os
import re
import shutil
import stat
from concurrent.futures import ThreadPoolExecutor

from cluster.sbatch_scripts import SCRIPTS
from support.service import BIN, run
from support.slurm import CLUSTER, SlurmTest
from support.soap import ROOT, until

# All that may differ. docs/from-sbatch.md must name each.
OUR_VARIABLES = ("BES_ACTIVITY_ID", "BES_JOB_FOLDER")
OUR_FIELDS = ("Command",)
# These differ between any two jobs.
OWN_VARIABLES = r"SLURM_TASK_PID|SLURM_JOB_(START|END)_TIME|SLURM_(JOB_)?SLUID"
OWN_FIELDS = r"\w+Time|Priority|LastSchedEval|AllocNode:Sid|Scheduler|SLUID|SubmitLine|ArrayTaskId|HetJobIdSet"


class Run:
    """One script, submitted one way."""

    def __init__(self, top, name, way, program):
        self.script, self.folder = SCRIPTS[name], top / way / name
        for file, text in {**self.script.files, "job.sh": self.script.text()}.items():
            (self.folder / file).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / file).write_text(text)
        # Nodes differ, so a script that names none runs on the largest.
        directives = self.script.directives
        node = () if re.search(r"-w |gres|nodefile", directives) else ("-w", "big")
        words = (*program, *node, *self.script.options, "job.sh", *self.script.arguments)
        environment = {name: os.environ[name] for name in ("PATH", "SLURM_CONF")} | {"HOME": str(top)}
        result = run("bash", "-c", f'{self.script.before}\nexec "$@"', "caller", *words, cwd=self.folder, env=environment)
        self.id = result.stdout.strip()

    def in_general(self, text):
        text = re.sub(rf"(?m)^({'|'.join(OUR_VARIABLES)}|{OWN_VARIABLES})=.*\n", "", text)
        text = text.replace(str(self.folder), "FOLDER")
        text = re.sub(r"CANCELLED AT \S+", "CANCELLED AT TIME", text)
        text = re.sub(r"(?m)^\[[\d:T.-]+\] error: ", "[TIME] error: ", text)
        # The backfill scheduler writes a year for no limit.
        text = text.replace("365-00:00:00", "UNLIMITED")
        return re.sub(rf"(?<![\w:])({'|'.join(self.numbers)})(?![\dM:])", "ID", text)

    def gather(self, slurm_id):
        records = re.split(r"\n(?=JobId=)", run("scontrol", "--oneliner", "show", "job", slurm_id).stdout)
        self.numbers = [re.match(r"JobId=(\d+)", record)[1] for record in records]
        fields = [re.findall(r"(?<!\S)([\w:/]+)=(.*?)(?= [\w:/]+=|\s*$)", record) for record in records]
        ignored = "|".join((OWN_FIELDS, *OUR_FIELDS))
        in_slurm = [{key: self.in_general(value) for key, value in one if not re.fullmatch(ignored, key)} for one in fields]
        files = {
            self.in_general(str(file.relative_to(self.folder))): (
                stat.filemode(file.stat().st_mode),
                self.in_general(file.read_bytes().decode("latin-1")).splitlines() if file.is_file() else None,
            )
            for file in self.folder.rglob("*")
        }
        mails = [line for line in (CLUSTER / "mails").read_text().splitlines() if f"Job_id={slurm_id} " in line]
        mails = sorted(re.sub(r"\d\d:\d\d:\d\d", "TIME", self.in_general(mail)) for mail in mails)
        return {"in Slurm": sorted(in_slurm, key=json.dumps), "files": files, "mails": mails}


def hurry_requeued(hurried):
    """Slurm keeps a requeued job waiting for two minutes, though slurmd needs only seconds."""
    for row in run("squeue", "-h", "-t", "PD", "-O", "JobID,RestartCnt").stdout.splitlines():
        id, restarts = row.split()
        if restarts != "0" and id not in hurried:
            hurried.add(id)
            run("scontrol", "update", f"JobId={id}", "StartTime=now+3", check=False)


class AsSbatch(SlurmTest):
    maxDiff = None

    def setUp(self):
        (CLUSTER / "mails").touch()
        mail = self.script("mail", f'echo "$*" >>{CLUSTER}/mails')
        prolog = self.script("task-prolog", '[ -z "$HEADER" ] || echo "print $HEADER"')
        settings = f"TaskProlog={prolog}\nFirstJobId=700000"
        self.configure(settings, lambda before: before.replace("MailProg=/bin/true", f"MailProg={mail}")
                       .replace("sched_min_interval=0", "sched_min_interval=0,bf_interval=1,sched_interval=1"))
        self.serve(poll=0.5)

    def outcome(self, id, one):
        summary = self.admin.summary(id)
        logs = self.service.bes("logs", id, check=False, encoding="latin-1")
        end = [summary.get(key) for key in ("state", "exitCode", "reason", "name", "arraySize")]
        if not one.script.has_clear_log:
            return {"end": end}
        return {"end": end, "logs": (logs.returncode, one.in_general(logs.stdout).splitlines())}

    def activity_of(self, slurm_id):
        return self.admin.get(f"/api/v1/activities/slurm:{slurm_id}")

    def slurm_id_of(self, id):
        summary = self.admin.summary(id)
        return self.admin.summary(int(id) + 1 if "arraySize" in summary else id)["localId"].split("_")[0]

    def test_every_script_leaves_the_same_both_ways(self):
        self.assertGreaterEqual(len(SCRIPTS), 40)
        programs = {
            "sbatch": (shutil.which("sbatch"), "--parsable"),
            "bes": (BIN / "bes", "--config", self.service.state / "client.toml", "submit", "--here"),
        }
        with ThreadPoolExecutor(2) as pool:
            pairs = list(pool.map(lambda name: [Run(self.service.folder, name, *way) for way in programs.items()], SCRIPTS))
        unfinished = "/api/v1/activities?limit=0&state=Pending&state=Running"
        hurried = set()

        def have_all_ended():
            hurry_requeued(hurried)
            return not run("squeue", "-h").stdout and not self.admin.get(unfinished)["matchedActivities"]

        until(have_all_ended, "all jobs to end", seconds=300, pause=0.5)

        for name, (direct, ours) in zip(SCRIPTS, pairs):
            with self.subTest(name):
                expected, found = direct.gather(direct.id), ours.gather(self.slurm_id_of(ours.id))
                self.assertEqual({one["JobState"] for one in expected["in Slurm"]}, {direct.script.state})
                self.assertGreaterEqual(len(expected["mails"]), direct.script.mails)
                expected |= self.outcome(self.activity_of(direct.id)["id"], direct)
                found |= self.outcome(ours.id, ours)
                self.assertEqual(found, expected)

        page = (ROOT / "docs/from-sbatch.md").read_text()
        for name in OUR_VARIABLES + OUR_FIELDS:
            self.assertIn(f"`{name}`", page)
