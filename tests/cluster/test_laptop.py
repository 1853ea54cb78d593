"""The manual's page for laptops, as it is written, and the variables that a CI system sets."""
import os
import re

from support.service import BIN, run
from support.slurm import SlurmTest
from support.soap import ROOT
from support.work import WorkTest

# The login node is this machine. With -t, ssh gives the command a terminal, in which one line is typed.
SSH = """#!/bin/sh
export BES_CONFIG={settings}
if [ "$1" = -t ]; then
  shift 2
  (echo 'echo "a shell in job $((SLURM_JOB_ID > 0))"; exit'; exec sleep 600) >{folder}/keys &
  script -qec "$*" /dev/null <{folder}/keys && kill $!
else
  shift
  exec sh -c "$*"
fi
"""
STAND_IN = '#!/bin/sh\necho "$(basename "$0") $* runs in job $((SLURM_JOB_ID > 0))"\n'


class Laptop(WorkTest, SlurmTest):
    def bare_environment(self, **variables):
        own = {name: value for name, value in os.environ.items() if not re.match("BES_|XDG_|X509_", name)}
        return {**own, "HOME": str(self.here), "PATH": f"{self.here}/bin:{BIN}:{own['PATH']}", **variables}

    def test_the_page_as_written(self):
        self.service.stop()
        self.serve(f'[jobs]\npath = "{self.here}/bin:/usr/bin:/bin"')
        os.mkfifo(self.here / "keys")
        self.file("bin/ssh", SSH.format(settings=self.service.state / "client.toml", folder=self.here), 0o755)
        for program in ("jupyter", "apptainer"):
            self.file(f"bin/{program}", STAND_IN, 0o755)
        blocks = re.findall(r"(?s)```sh\n(.*?)```", (ROOT / "docs/laptop.md").read_text())
        commands = "".join(blocks[:-1] + ["echo image >tools.sif\n", blocks[-1]])
        output = run("bash", "-eu", "-c", commands, cwd=self.here, env=self.bare_environment(CI_RUN="7")).stdout
        for text in ("hello from the cluster", "the second try", "GATTACA", "5 bases were found", "the check has passed",
                     "a shell in job 1", "--port 8888 runs in job 1"):
            self.assertIn(text, output)
        self.assertEqual(output.count("apptainer exec tools.sif python3 --version runs in job 1"), 2)
        self.assertEqual([file.read_text() for file in self.here.glob("project/activity-*/result.txt")], ["the second try\n"])

    def test_three_variables_are_enough(self):
        authority = self.service.state / "ca.crt"
        token = self.bes("token", "create").stdout.strip()
        variables = {"BES_URL": f"https://127.0.0.1:{self.service.port}", "BES_TOKEN": token}
        self.file(".config/bes/client.toml", "not read = at all")
        for value in (str(authority), authority.read_text()):
            environment = self.bare_environment(**variables, BES_CA=value)
            self.assertEqual(run(BIN / "bes", "run", "--", "echo", "hello", env=environment).stdout, "hello\n")
        (self.here / ".config/bes/client.toml").unlink()
        for name, value, words in (("BES_CA", "A" * 2000, "$BES_CA is neither"), ("BES_TOKEN", "", "$BES_TOKEN is empty")):
            result = run(BIN / "bes", "whoami", env={**environment, name: value}, check=False)
            self.assertEqual(result.returncode, 1)
            self.assertIn(words, result.stderr)
