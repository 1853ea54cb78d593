"""Logging in through the socket on the head node, as at a site whose Slurm has no MUNGE."""
import hashlib
import hmac
import json
import os
import re
import signal
import ssl
import sys
import unittest

from support.service import Service, ServiceTest, as_account, needs_accounts, run
from support.slurm import CLUSTER, RELEASE, SlurmTest

SETTINGS = 'accounts.login_socket = "run/login"\n'


class SocketTest(ServiceTest):
    def serve_everyone(self):
        self.prepare(SETTINGS, several_accounts=True)
        run("install", "-d", "-o", "besd", self.service.folder / "run")
        self.service.start()
        self.socket = self.service.folder / "run/login"
        self.shared = self.service.folder / "shared.toml"
        self.shared.write_text(self.service.besd("--listen", f"127.0.0.1:{self.service.port}", "client-settings").stdout)

    def bes(self, account, *arguments, **options):
        command = (self.service.bin / "bes", "--config", self.shared, *arguments)
        return run(*command, cwd=CLUSTER / "home" / (account or ""), **as_account(account), **options)


@needs_accounts
class Logins(SocketTest):
    def setUp(self):
        self.serve_everyone()

    def status_with(self, credential):
        return self.service.client().http("GET", "/api/v1/activities", headers={"Authorization": f"Socket {credential}"})[0]

    def test_each_account_is_itself_with_no_enrolment_and_runs_where_it_is(self):
        for account in ("user1", "user2"):
            output = self.bes(account, "run", "--", "sh", "-c", "id -un; pwd").stdout
            self.assertEqual(output, f"{account}\n{CLUSTER}/home/{account}\n")
        self.service.restart()
        (own,) = json.loads(self.bes("user1", "--json", "jobs", "--mine").stdout)["activities"]
        self.assertIn("someone else's", self.bes("user2", "logs", own["id"], check=False).stderr)
        self.assertIn("ok       the login socket answers", self.service.besd("check", check=False).stdout)

    def test_a_second_service_does_not_take_the_socket_over(self):
        second = Service(f'accounts.login_socket = "{self.socket}"', slurm=False)
        self.addCleanup(second.close)
        self.assertIn("give accounts.login_socket a name", second.besd("--listen", "127.0.0.1:0", check=False).stderr)
        self.assertIn("user1", self.bes("user1", "whoami").stdout)

    def test_root_and_system_accounts_get_nothing(self):
        for account in (None, "daemon"):
            result = run(self.service.bin / "bes", "--config", self.shared, "jobs", check=False, cwd="/", **as_account(account))
            self.assertIn("gets no role", result.stderr)

    def test_a_credential_is_for_one_account_and_one_server(self):
        asking = f"import socket; s = socket.socket(socket.AF_UNIX); s.connect('{self.socket}'); print(s.recv(999).decode())"
        uid, end, key = run(sys.executable, "-c", asking, cwd="/", **as_account("user1")).stdout.strip().split(".")

        def proof(certificate):
            der = ssl.PEM_cert_to_DER_cert((self.service.state / certificate).read_text())
            return hmac.new(key.encode(), hashlib.sha256(der).hexdigest().encode(), "sha256").hexdigest()

        right = proof("server.crt")
        self.assertEqual(self.status_with(f"{uid}.{end}.{right}"), 200)
        for wrong in (f"{int(uid) + 1}.{end}.{right}", f"{uid}.{end}9.{right}", f"{uid}.{end}.{proof('ca.crt')}",
                      f"{uid}.{end}.{key}", "", "..", uid):
            self.assertEqual(self.status_with(wrong), 401, wrong)

    def test_bes_login_gives_another_machine_a_token(self):
        home = CLUSTER / "home/user3"
        (home / "ssh").write_text('#!/bin/sh\nexec sh -c "$2"\n')
        (home / "ssh").chmod(0o755)
        laptop = {"env": {"PATH": f"{home}:/usr/bin:/bin", "HOME": str(home)}, "cwd": "/", **as_account("user3")}
        bes = self.service.bin / "bes"
        self.assertIn("as user3", run(bes, "login", "head", "--remote-bes", f"{bes} --config {self.shared}", **laptop).stdout)
        self.socket.unlink()
        self.assertEqual(run(bes, "run", "--", "id", "-un", **laptop).stdout, "user3\n")
        self.assertIn("bes login", self.bes("user3", "jobs", check=False).stderr)


@needs_accounts
@unittest.skipIf(RELEASE < (23, 11), "auth/slurm came with Slurm 23.11")
class WithoutMunge(SocketTest, SlurmTest):
    def test_a_job_runs_with_no_munged(self):
        # Slurm's own socket has a fixed place.
        run("mount", "-t", "tmpfs", "-o", "mode=755", "none", "/run")
        self.addCleanup(run, "umount", "-l", "/run")
        for folder in ("slurm", "slurmctld"):
            os.mkdir("/run/" + folder)
        (CLUSTER / "etc/slurm.key").touch(0o600)
        (CLUSTER / "etc/slurm.key").write_bytes(os.urandom(1024))
        self.configure(change=lambda text: re.sub("AuthInfo=.*", "", text.replace("/munge\n", "/slurm\n")))
        munged = int((CLUSTER / "pid/munged.pid").read_text())
        os.kill(munged, signal.SIGSTOP)
        self.addCleanup(os.kill, munged, signal.SIGCONT)
        self.assertRegex(run("scontrol", "show", "config").stdout, "AuthType += auth/slurm")

        self.serve_everyone()
        self.assertEqual(self.bes("user1", "run", "--", "id", "-un").stdout, "user1\n")
