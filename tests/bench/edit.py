"""One line of a large project changes, and a job runs on it: bes beside rsync over ssh and sbatch. It needs root."""
import os
import random
import statistics
import time

from bench.tools import row
from support.relay import Relay
from support.service import ServiceTest, run
from support.soap import until
from support.staging import StagingTest

ROUNDS = 9


class Edit(StagingTest):
    def make_project(self):
        chance = random.Random(1)
        for number in range(2000):
            file = self.folder / f"project/{number % 40}/{number}"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(chance.randbytes(10_000_000 if number >= 1980 else 15_150))

    def ssh_command(self):
        port = self.sshd()
        relay = Relay(port)
        self.trust_sshd(relay.port)
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.folder / "key")
        (self.folder / "authorized").write_text((self.folder / "key.pub").read_text())
        return relay, f"ssh -F none -i {self.folder}/key -p {relay.port} -o UserKnownHostsFile={self.folder}/known_hosts"

    def start_of_job(self, command, relay):
        """The seconds until the job has begun, and the kilobytes that were sent."""
        self.mark.unlink(missing_ok=True)
        with open(self.folder / "project/0/0", "a") as file:
            print("one more line", file=file)
        os.sync()
        time.sleep(1 + random.random())  # Slurm starts jobs on the tick of its own clock.
        relay.take_count()
        began = time.time()
        run("sh", "-ec", command, cwd=self.folder)
        started = float(until(lambda: self.mark.exists() and self.mark.read_text(), "the job"))
        return started - began, relay.take_count() / 1000

    def compare(self):
        ServiceTest.serve(self, slurm=True, poll=5)
        self.folder = self.service.folder
        self.make_project()
        self.mark = self.folder / "started"
        (self.folder / "job.sh").write_text(f"#!/bin/sh\ndate +%s.%N >{self.mark}\n")
        to_besd = Relay(self.service.port)
        to_sshd, ssh = self.ssh_command()
        bes = f"{self.service.bin}/bes --config {self.service.state}/client.toml --endpoint https://127.0.0.1:{to_besd.port}/bes"
        sbatch = f"env SLURM_CONF={os.environ['SLURM_CONF']} sbatch -o /dev/null {self.folder}/job.sh"
        ours = f"{bes} submit --in project job.sh"
        theirs = f"rsync -a -e '{ssh}' project 127.0.0.1:{self.folder}/copy; {ssh} 127.0.0.1 {sbatch}"
        rounds = [(*self.start_of_job(ours, to_besd), *self.start_of_job(theirs, to_sshd)) for _ in range(ROUNDS + 1)]
        row("", "bes (s)", "bes (kB)", "rsync and sbatch (s)", "rsync and sbatch (kB)")
        row("The first time", *(f"{figure:,.2f}" for figure in rounds[0]))
        row("After an edit", *(f"{statistics.median(figures):,.2f}" for figures in zip(*rounds[1:])))
        row("The slowest", *(f"{max(figures):,.2f}" for figures in zip(*rounds[1:])))


benchmark = Edit()
try:
    benchmark.compare()
finally:
    benchmark.doCleanups()
