"""Installs the packages and runs the commands of docs/deploy.md, over layers that hide every change from the host."""
import os
import re
import shutil
import sys
import tempfile
import unittest
from pathlib import Path

from support.service import needs_accounts, run
from support.soap import ROOT, until


@needs_accounts
class Deployment(unittest.TestCase):
    def cover_the_system(self, layers):
        kept = {name: Path("/etc", name).read_text() for name in ("passwd", "group", "hosts")}
        run("mount", "-t", "tmpfs", "none", layers)
        for top in ("etc", "usr", "var", "run", "srv"):
            for part in ("upper", "work"):
                (layers / top / part).mkdir(parents=True)
            options = f"lowerdir=/{top},upperdir={layers}/{top}/upper,workdir={layers}/{top}/work"
            if run("mount", "-t", "overlay", "-o", options, "none", f"/{top}", check=False).returncode:
                self.skipTest("this machine has no overlay file system")
        for name, content in kept.items():
            Path("/etc", name).write_text(re.sub("(?m)^besd:.*\n", "", content))
        run("pwconv")  # su refuses an account that has no shadow entry.
        shutil.copy(os.environ["SLURM_CONF"], "/etc/slurm/slurm.conf")
        Path("/run/munge").mkdir(exist_ok=True)
        Path("/run/munge/munge.socket.2").unlink(missing_ok=True)
        Path("/run/munge/munge.socket.2").symlink_to(Path(os.environ["BESD_CLUSTER"], "munge/socket"))
        shutil.rmtree("/run/systemd", ignore_errors=True)
        Path("/usr/bin/systemctl").unlink(missing_ok=True)
        Path("/usr/bin/systemctl").write_text(f"#!{sys.executable}\n" + (ROOT / "tests/support/systemctl.py").read_text())
        Path("/usr/bin/systemctl").chmod(0o755)

    def test_the_page_as_written(self):
        layers = Path(tempfile.mkdtemp(dir=os.environ["BESD_CLUSTER"]))
        self.cover_the_system(layers)
        for package in (ROOT / "build/packages").glob("*.deb"):
            shutil.copy(package, layers)
        environment = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "HEAD": "localhost", "ACCOUNT": "user1", "NODE": "localhost"}

        def follow(text):
            commands = "".join(re.findall(r"(?s)```sh\n(.*?)```", text))
            return run("bash", "-eu", "-c", commands, cwd=layers, env=environment).stdout

        def await_agent():
            nodes = ("bes", "--config", "/var/lib/besd/client.toml", "--json", "nodes", "localhost")
            until(lambda: "processorsBusy" in run(*nodes, env=environment).stdout.split('"nodes"')[1], "the agent")

        short_way, variants = (ROOT / "docs/deploy.md").read_text().split("## Variants")
        output = follow(short_way)
        self.assertRegex(output, r"(?m)^user1$")
        self.assertRegex(output, r"Finished +user1 +user1 ")
        await_agent()
        # A home folder that the workstation shares then holds a token, which must not stand in the way of the next login.
        (layers / "ssh").write_text('#!/bin/sh\nexec sh -c "$2"\n')
        (layers / "ssh").chmod(0o755)
        logins = run("su", "user1", "-c", f"PATH={layers}:$PATH; bes login head && bes login head", env=environment)
        self.assertEqual(logins.stdout.count("as user1"), 2)
        # The variants restart besd, which then knows no measurement, and the agent.
        self.assertRegex(follow(variants), r"Finished +user1 +/O=Lab/CN=Ann")
        await_agent()
        run("bash", "-ec", ". /usr/share/bash-completion/completions/bes; complete -p bes")
        self.assertIn("bes.1", run("dpkg", "--listfiles", "bes-client").stdout)
