"""The scripts that test_as_sbatch.py runs both ways. Each says what it sees in files of its folder."""
import os
from dataclasses import dataclass, field

VARIABLES = "env -0 | sort -z | tr '\\0' '\\n'"
WAIT = "for i in $(seq 300); do [ -e told ] && break; sleep 0.1; done"
LIMITS = "for limit in s n c; do ulimit -S -$limit; done"
REQUEUE = 'echo "run ${SLURM_RESTART_COUNT:-0}"; [ -e half ] && exit; touch half; scontrol requeue $SLURM_JOB_ID; sleep 60'


@dataclass
class Script:
    body: str
    directives: str = ""
    before: str = ""  # What the caller's shell does first.
    options: tuple = ()
    arguments: tuple = ()
    interpreter: str = "/bin/bash"
    state: str = "COMPLETED"
    mails: int = 0
    has_clear_log: bool = True  # Whether Slurm's listing tells which file, and which part of it, is the job's.
    files: dict = field(default_factory=dict)

    def text(self):
        directives = "".join(f"#SBATCH {line}\n" for line in self.directives.splitlines())
        return f"#!{self.interpreter}\n{directives}{self.body}\n"


def signalled(how, trapped, directives=""):
    # bash can lose a SIGINT that comes as a child in the foreground ends.
    trap = f"sleep 30 & sleeper=$!\ntrap 'echo caught; kill $sleeper' {trapped}"
    return Script(f"{trap}\nscancel {how} $SLURM_JOB_ID &\nwait $sleeper\necho done", directives)


SCRIPTS = {
    # Variables
    "plain": Script(VARIABLES),
    "odd_values": Script(VARIABLES, before="export A='x,y \"z' EMPTY= LINES=$'a\\r\\nb' BYTES=$'\\xff' folder=f output=o"),
    "exported_function": Script("module load gcc", before='module() { echo "loaded $2"; }; export -f module'),
    "bash_env": Script("echo $FROM_FILE", before="export BASH_ENV=rc", files={"rc": "echo read; FROM_FILE=1"}),
    "shell_options": Script("echo $SHELLOPTS; false; echo on", before="set -e; export SHELLOPTS", state="FAILED"),
    "percent_%j_folder": Script("echo out"),
    "no_time_limit": Script("true", "-t 5", options=("-t", "0")),
    "bare_path": Script("echo $PATH", before="export PATH=/nowhere"),
    # With -w alone, Slurm adds other nodes for the tasks that do not fit at that moment.
    "tasks": Script(VARIABLES, "-n 3 -c 2 --mem-per-cpu=100 -w big -x small,gpua,gpub"),
    "nodes": Script(VARIABLES + "; srun printenv SLURMD_NODENAME | sort", "-w small,big --ntasks-per-node=2"),
    "gpus": Script("echo $SLURM_GPUS_ON_NODE $SLURM_JOB_NODELIST $SLURM_MEM_PER_NODE", "--gres=gpu:a100:2 --mem=1G"),
    "for_srun": Script(VARIABLES, "--hint=nomultithread --acctg-freq=task=30 -m block --open-mode=append -w gpub"),
    "sbatch_variables": Script(VARIABLES, "-t 9 -J old", before="export SBATCH_TIMELIMIT=7 SBATCH_JOB_NAME=new"),
    "command_line": Script(VARIABLES, "-t 9 -c 1", "export SBATCH_TIMELIMIT=7", ("-t5", "-c", "2", "-J", "cli", "-Ax")),
    "step_inherits": Script("srun printenv LR; srun bash -c umask", before="export LR=0.1; umask 027"),
    "python": Script("import os, sys\nprint(os.environ['LR'], sys.argv[1:], sorted(os.listdir('/proc/self/fd')))",
                     before="export LR=0.1", arguments=("a b", "--time"), interpreter="/usr/bin/env python3"),
    "arguments": Script('printf "[%s]" "$@"', arguments=("", "two words", "$HOME", "a\nb", "-c")),
    "interpreter_flags": Script("false; echo not reached", interpreter="/bin/bash -e", state="FAILED"),
    # The process
    "umask": Script("umask; touch made; mkdir folder", before="umask 077"),
    "group_umask": Script("touch made", "-e errors", before="umask 002"),
    "limits": Script(LIMITS, before="ulimit -S -s 4000 -n 500 -c 0"),
    "some_limits": Script(LIMITS, "--propagate=STACK", before="ulimit -S -s 4000 -n 500"),
    "no_limits": Script(LIMITS, "--propagate=NONE", before="ulimit -S -s 4000 -n 500"),
    "batch_process": Script("cat /proc/$PPID/comm; [ $$ = $SLURM_TASK_PID ] && grep ^Sig[BI] /proc/self/status; cat"),
    # Files
    "two_logs": Script("echo out; echo err >&2", "-o out.%j -e err.%j"),
    "patterns": Script("echo out", "-J name -o %x-%u-%n-%t-%s-%%.out"),
    "host_pattern": Script("echo out", "-o %N.out", has_clear_log=False),
    "no_log": Script("echo out; touch made", "-o none"),
    "old_log": Script("echo new", "-o log -e errors", files={"log": "old and long\n", "errors": "old\n"}),
    "appended_log": Script("echo new", "-o log --open-mode=append", files={"log": "old\n"}, has_clear_log=False),
    "reopened_log": Script("echo first; echo warning >>/dev/stderr; echo last", "-o log"),
    "prologs_header": Script("echo body", before="export HEADER=header"),
    "input": Script("cat", "-i %x.in -J named", files={"named.in": "data\n"}),
    "chdir": Script("pwd; echo $SLURM_SUBMIT_DIR", "-D sub", files={"sub/file": ""}),
    "chdir_typed": Script("pwd; echo $SLURM_SUBMIT_DIR", options=("-D", "sub", "-o", "../log"), files={"sub/file": ""}),
    "node_file": Script("echo $SLURM_JOB_NODELIST", "--nodefile=hosts", files={"hosts": "gpub\n"}),
    "own_path": Script('me=$(squeue -h -j $SLURM_JOB_ID -o %o); cmp "$me" "$0" && cat "$(dirname "$me")/beside"',
                       files={"beside": "found\n"}),
    # Arrays and other shapes
    "array": Script("env | grep ^SLURM_ARRAY | sort", "-a 1-5:2%2"),
    "array_one_log": Script("touch up$SLURM_ARRAY_TASK_ID; until [ -e up1 -a -e up2 ]; do sleep 0.1; done; echo line",
                            "-a 1-2 -o all.log", has_clear_log=False),
    "heterogeneous": Script("echo $SLURM_HET_SIZE; srun --het-group=1 echo second", "-n1 -w big\nhetjob\n-N1 -n2 -w gpub"),
    "comment": Script("squeue -h -j $SLURM_JOB_ID -o '%k %y %a'", "--comment='my words' --nice=3 -A physics"),
    # Signals and ends
    "batch_signal": signalled("--batch --signal=USR1", "USR1"),
    "interrupt": signalled("--batch --signal=INT", "INT", "--signal=B:INT@60"),
    "warning_term": signalled("--batch --signal=TERM", "TERM", "--signal=B:TERM@60"),
    "full_signal": Script("trap 'echo caught' USR2\n(trap 'touch told; exit' USR2; touch up; sleep 30 & wait) &\n"
                          "until [ -e up ]; do sleep 0.1; done\n(trap '' USR2; scancel --full --signal=USR2 $SLURM_JOB_ID)\n"
                          f"exec 2>/dev/null; {WAIT}"),
    "killed": Script("kill -KILL $$", state="FAILED"),
    "exit_code": Script("exit 213", state="FAILED"),
    "cancelled": Script("trap 'touch saved; exit 1' TERM; exec 2>/dev/null; scancel $SLURM_JOB_ID; sleep 30 & wait",
                        "-e none", state="CANCELLED"),
    # Mail and requeues
    "mail": Script("true", "--mail-type=BEGIN,END --mail-user=ann@example.org", mails=2),
    "mail_adds_up": Script("exit 3", "--mail-type=FAIL\n--mail-type=BEGIN", state="FAILED", mails=1),
    "requeued": Script(REQUEUE, "-e none"),
    "requeued_by_directive": Script(REQUEUE, "-e none --requeue --mail-type=REQUEUE", mails=1),
    "requeued_appending": Script(REQUEUE, "-e none --open-mode=append"),
    "not_requeued": Script("scontrol requeue $SLURM_JOB_ID 2>/dev/null || echo refused", "--no-requeue"),
}

# For these, slurmd logs in as the user, which only root can do.
if os.geteuid() == 0:
    SCRIPTS |= {
        "export_none": Script("echo ${LR:-unset} $SLURM_EXPORT_ENV; ulimit -Sn", "--export=NONE", "export LR=1; ulimit -Sn 500"),
        "export_some": Script("echo $LR ${OTHER:-unset} $SET $SLURM_EXPORT_ENV", "--export=LR,SET=2", "export LR=1 OTHER=1"),
        "export_more": Script("echo $LR $SET $SLURM_EXPORT_ENV", "--export=ALL,SET=2", "export LR=1 SET=1"),
    }
