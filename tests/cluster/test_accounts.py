"""Several real accounts, behind bes-launcher. This runs on both back ends."""
import os
import socket
import subprocess
import sys
from pathlib import Path

from support.crash import crash_and_count
from support.service import SLURM, ServiceTest, as_account, needs_accounts, run
from support.soap import job, shell, tag, until


@needs_accounts
class Accounts(ServiceTest):
    def setUp(self):
        self.prepare('accounts.map_file = "grid-mapfile"', several_accounts=True)
        entries = ["/CN=ann user1,user2", "/CN=ann2 user1", "/CN=bob user3", "/CN=rooted root", "/CN=system daemon"]
        (self.service.folder / "grid-mapfile").write_text("\n".join(entries))
        self.service.start()
        self.ann, self.bob = self.service.holder("ann"), self.service.holder("bob")

    def test_owners_and_accounts_are_different_things(self):
        self.assertEqual(self.ann.output(shell("id -un; id -Gn; echo $HOME | grep -o user1")), b"user1\nuser1\nuser1\n")
        self.assertEqual(self.ann.output(job("id", "-un", application=tag("posix:UserName", "user2"))), b"user2\n")
        self.assertFault("NotAuthorized", "user3", self.ann.submit, job("id", application=tag("posix:UserName", "user3")))
        third = self.service.holder("ann2").submit(job("true"))
        first, second = self.bob.ids(tag("af:Owner", "CN=ann"))
        self.assertEqual([id for id in self.bob.ids(tag("af:UserName", "user1")) if id >= first], [first, third])
        self.assertEqual(self.bob.ids(tag("af:UserName", "user2")), [second])
        self.assertEqual(self.service.user("carol", "--account", "user4").output(job("id", "-un")), b"user4\n")

    def test_a_job_cannot_read_the_service_or_another_account(self):
        theirs = self.ann.output(shell("echo private >f; pwd")).decode().strip()
        state = self.service.state
        paths = [state / "besd.db", state / "ca.key", f"{theirs}/f", self.service.folder / "jobs", "/proc/1/environ"]
        self.assertTrue(all(map(os.path.exists, paths)))
        script = "".join(f"test -r {path} && echo {path}; " for path in paths) + "true"
        self.assertEqual(self.bob.output(shell(script)), b"")
        id = self.bob.submit(job("true", application=tag("posix:Output", state / "ca.key")))
        self.assertEqual(self.bob.wait(id)[2], "start-failed")
        self.assertFault("InvalidRequestMessage", "Permission denied", self.bob.read, id)

    def test_bes_run_outlasts_a_restart_of_the_launcher(self):
        cert, key = self.service.issue("ann")
        settings = self.service.client_settings("ann.toml", cert=cert, key=key)
        (self.service.folder / "f").write_bytes(bytes(5 << 20))
        wait_to_end, last_gate = self.gated()
        script, gate = self.gated("wc -c <f; " + wait_to_end)
        self.service.kill_launcher()
        command = (self.service.bin / "bes", "--config", settings, "run", "--in", "f", "--", "sh", "-c", "echo up; " + script)
        client = self.background(*command, cwd=self.service.folder, stdout=-1, stderr=-1, text=True)
        next(line for line in client.stderr if "cannot be reached just now" in line and "trying again" in line)
        self.service.start_launcher()
        self.assertEqual(client.stdout.readline(), "up\n")
        # The logs are open by now, so their text comes even with no launcher.
        self.service.kill_launcher()
        gate.touch()
        self.assertEqual(client.stdout.readline(), f"{5 << 20}\n")
        self.service.start_launcher()
        last_gate.touch()
        self.assertEqual((client.wait(60), client.stdout.read()), (0, ""))

    def test_root_and_system_accounts_are_refused(self):
        for name in ("rooted", "system"):
            client = self.service.holder(name)
            id = client.submit(job("true"))
            self.assertEqual(client.wait(id)[2], "start-failed")
            self.assertIn("root or a system account", client.reason(id))
        self.assertIn("which is root", self.service.besd("check", check=False).stdout)

    def cover(self, name, more):
        """Adds lines to a file of /etc, inside the cluster's own mounts."""
        copy = self.service.folder / name
        copy.write_text(Path("/etc", name).read_text() + more)
        run("mount", "--bind", copy, f"/etc/{name}")
        self.addCleanup(run, "umount", "-l", f"/etc/{name}")

    def launcher_says(self, account):
        script = "import socket, sys; s = socket.socket(socket.AF_UNIX); s.connect(sys.argv[1]); "
        script += "s.send(sys.argv[2].encode() + b'\\n'); print(s.recv(999).decode(), end='')"
        path = self.service.folder / "launcher.socket"
        return run(sys.executable, "-c", script, path, account, cwd="/", **as_account("besd")).stdout

    def test_only_ordinary_living_accounts_are_accepted(self):
        uids = dict(plain=1500, directory=1_234_500_001, service=64045, dynamic=61200, nfs=4294967294)
        uids.update(boss=1600, alias=1600, gone=1700, idle=1701, keyed=1702)
        self.cover("passwd", "".join(f"{name}:x:{uid}:1500::/:/bin/sh\n" for name, uid in uids.items()))
        self.cover("shadow", "gone:*:20000:::::1:\nidle:*:100:0:90:7:30::\nkeyed:!:20000:::::99999:\n")
        (self.service.folder / "site.conf").write_text("# SlurmUser=plain\ninclude users-%c.conf\n")
        (self.service.folder / "users-c.conf").write_text("ClusterName=c slurmuser=boss\r\n")
        self.service.kill_launcher()
        self.service.start_launcher("--slurm-conf", self.service.folder / "site.conf")
        for name in ("plain", "directory", "keyed", "user1"):
            self.assertEqual(self.launcher_says(name), "+", name)
        for names, why in {
            ("slurm", "service", "dynamic", "nobody", "nfs", "besd"): "system account",
            ("boss", "alias"): "the scheduler's own account",
            ("gone", "idle"): "has expired",
        }.items():
            for name in names:
                self.assertIn(why, self.launcher_says(name), name)

        self.service.kill_launcher()
        self.service.start_launcher("--also-uids", "64000-64999")
        self.assertEqual(self.launcher_says("service"), "+")
        self.assertIn("the scheduler's own account", self.launcher_says("slurm"))

    def test_a_site_can_require_a_group(self):
        self.cover("group", "hpc:x:4000:user1\n")
        self.service.kill_launcher()
        self.service.start_launcher("--group", "hpc", "--group", "user2")
        self.assertEqual([self.launcher_says(name) for name in ("user1", "user2")], ["+", "+"])
        id = self.bob.submit(job("true"))
        self.assertEqual(self.bob.wait(id)[2], "start-failed")
        self.assertIn("none of the groups that may run jobs: hpc user2", self.bob.reason(id))

    def test_the_launcher_checks_its_caller(self):
        path = str(self.service.folder / "launcher.socket")
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(path)
            self.assertEqual(connection.recv(99), b"-uid 0 is not the service's account")
        script = f"import socket; socket.socket(socket.AF_UNIX).connect({path!r})"
        self.assertIn(
            b"PermissionError",
            subprocess.run([sys.executable, "-c", script], stderr=-1, cwd="/", **as_account("user1")).stderr,
        )

    def test_the_launcher_that_besd_pulls_in_stays_only_if_the_settings_ask_for_it(self):
        settings = self.service.folder / "other.toml"
        command = (self.service.bin / "bes-launcher", "--socket", self.service.folder / "other", "--caller", "besd")
        for text in ("", '[accounts]\n# launcher = "/run/x"\n', '[jobs]\nparallel_launcher = ["srun"]\n'):
            settings.write_text(text)
            self.assertIn("not needed", run(*command, "--if-set-in", settings).stderr)
        for text in ('[accounts]\r\n  "launcher"="x" # root\r\n', 'accounts.launcher = "x"', 'accounts = {launcher = "x"}'):
            settings.write_text(text)
            self.service.kill_launcher()
            self.service.start_launcher("--if-set-in", settings)
            self.assertEqual(self.ann.output(job("id", "-un")), b"user1\n")
        settings.write_text("")
        id = self.ann.submit(job("true"))
        until(lambda: "no longer sets" in (self.service.folder / "launcher.log").read_text(), "the launcher to decline")
        self.assertEqual(self.ann.status(id)[0], "Pending")
        settings.write_text(text)
        self.assertEqual(self.ann.wait(id)[0], "Finished")

    def test_besd_will_not_serve_several_accounts_as_root(self):
        self.service.stop()
        self.assertIn("not as root", self.service.besd("--listen", "127.0.0.1:0", check=False).stderr)

    def test_jobs_wait_while_the_launcher_is_down(self):
        self.service.kill_launcher()
        id = self.ann.submit(job("true"))
        until(lambda: "cannot reach bes-launcher" in self.service.log())
        self.assertEqual(self.ann.status(id)[0], "Pending")
        self.service.start_launcher()
        self.assertEqual(self.ann.wait(id)[0], "Finished")

    def test_crashes_of_besd_and_the_launcher(self):
        self.assertGreater(crash_and_count(self.service, int(os.environ.get("BESD_KILLS", 12)), seed=2), 0)

    def test_a_job_submitted_straight_to_slurm_belongs_to_its_account(self):
        if not SLURM:
            self.skipTest("it is about Slurm")
        subprocess.run(["sbatch", "-H", "--wrap=true"], check=True, cwd="/", stdout=-3, **as_account("user1"))
        id = until(lambda: self.ann.ids(tag("af:UserName", "user1") + tag("af:State", "Pending")))[0]
        self.assertFault("NotAuthorized", "someone else's", self.bob.terminate, id)
        self.assertEqual(self.ann.terminate(id), "true")
