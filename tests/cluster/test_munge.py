"""Logging in with MUNGE, against the test cluster's own munged. This runs on both back ends."""
import hashlib
import json
import os
import pwd
import ssl
import unittest
from pathlib import Path

from support.proxy import Proxy
from support.service import BIN, ME, SLURM, Service, ServiceTest, as_account, needs_accounts, run
from support.soap import Client, job, tag, until

SOCKET = Path(os.environ.get("BESD_CLUSTER", ""), "munge/socket")
MUNGE = f'accounts.munge_socket = "{SOCKET}"\n'


class MungeTest(ServiceTest):
    def share_settings(self):
        self.shared = self.service.folder / "shared.toml"
        self.shared.write_text(self.service.besd("--listen", f"127.0.0.1:{self.service.port}", "client-settings").stdout)
        self.shared.chmod(0o644)

    def bes(self, account, *arguments, **options):
        command = (self.service.bin / "bes", "--config", self.shared, *arguments)
        return run(*command, cwd=self.service.folder, **as_account(account), **options)

    def refusal(self, account, *arguments):
        result = self.bes(account, *arguments, check=False)
        self.assertEqual(result.returncode, 1, result.stdout)
        return result.stderr


@needs_accounts
class People(MungeTest):
    def setUp(self):
        settings = 'accounts.map_file = "map"\naccounts.agent_account = "daemon"\naccess.listing = "own"\n'
        self.prepare(MUNGE + settings, several_accounts=True)
        (self.service.folder / "map").write_text("/CN=ann user1\n")
        self.service.start()
        self.share_settings()

    def jobs(self, account, *options):
        return {one["id"] for one in json.loads(self.bes(account, "--json", "jobs", *options).stdout)["activities"]}

    def credential(self, service=None, payload=None):
        certificate = ssl.PEM_cert_to_DER_cert(((service or self.service).state / "server.crt").read_text())
        payload = payload or "besd " + hashlib.sha256(certificate).hexdigest()
        return run("munge", "--socket", SOCKET, "--string", payload, **as_account("user1")).stdout.strip()

    def test_a_first_command_needs_no_enrolment_and_outlasts_a_restart(self):
        (self.service.folder / "large").write_bytes(bytes(5 << 20))
        script, gate = self.gated("wc -c <large")
        bes = (self.service.bin / "bes", "--config", self.shared)
        command = (*bes, "run", "--in", "large", "--", "sh", "-c", "id -un; " + script)
        client = self.background(*command, cwd=self.service.folder, stdout=-1, stderr=-1, text=True, **as_account("user2"))
        self.assertEqual(client.stdout.readline(), "user2\n")
        self.service.restart()
        gate.touch()
        self.assertEqual((client.stdout.read(), client.wait()), (f"{5 << 20}\n", 0))
        self.assertIn('as user2 by munge "user2"', self.service.log())
        self.assertEqual(len(self.admin.ids(tag("af:Owner", "user2"))), 1)

    def test_a_job_runs_here_unless_it_has_files_or_asks_for_a_fresh_folder(self):
        (self.service.folder / "data").touch()
        shell = {**os.environ, "LR": "0.1"}
        command = ("--", "sh", "-c", "echo ${LR:-none} $PWD")
        self.assertEqual(self.bes("user1", "run", *command, env=shell).stdout, f"0.1 {self.service.folder}\n")
        for options in (["--fresh"], ["--in", "data"]):
            self.assertRegex(self.bes("user1", "run", *options, *command, env=shell).stdout, "^none /.*/files\n$")

    def test_the_caller_has_all_of_its_accounts_jobs_and_no_others(self):
        by_certificate = self.service.holder("ann").submit(job("sleep", "600"))
        by_munge = int(self.bes("user1", "submit", "--", "sleep", "600").stdout)
        namesakes = self.service.user("user1", "--account", "user3").submit(job("sleep", "600"))
        self.assertEqual(self.jobs("user1", "--state", "Pending,Running"), {by_certificate, by_munge})
        listing = json.loads(self.bes("user3", "--json", "jobs").stdout)
        self.assertEqual((listing["totalActivities"], self.jobs("user3"), self.jobs("user3", "--mine")), (1, {namesakes}, set()))
        for account, id in (("user2", by_munge), ("user2", by_certificate), ("user1", namesakes)):
            for command in ("cancel", "logs", "status"):
                self.assertIn("someone else's", self.refusal(account, command, id))
        self.assertIn("may run only as", self.refusal("user1", "submit", "--account", "user2", "--", "true"))
        self.bes("user1", "show", by_certificate)
        self.bes("user1", "cancel", by_certificate, by_munge)

    @unittest.skipUnless(SLURM, "it is about Slurm")
    def test_what_it_sent_with_sbatch_is_its_own(self):
        options = ("--parsable", "--hold", "-o", "/dev/null", "--wrap", "sleep 600")
        local_id = run("sbatch", *options, cwd="/tmp", **as_account("user4")).stdout.strip()
        (id,) = until(lambda: self.jobs("user4", "--mine", "--local-id", local_id), "the job to be found")
        self.assertIn("someone else's", self.refusal("user1", "cancel", id))
        self.bes("user4", "cancel", id)
        self.assertEqual(self.admin.wait(id)[0], "Cancelled")

    def test_a_credential_is_good_once_and_only_here(self):
        def status(client, credential):
            return client.api("GET", "whoami", headers={"Authorization": "MUNGE " + credential})[0]

        client, credential = self.service.client(), self.credential()
        self.assertEqual(status(client, credential), 200)
        # So a client that expects the connection to stay logged in sends a new credential.
        self.assertEqual(client.response.getheader("Connection"), "close")
        self.assertEqual(client.api("GET", "whoami")[0], 401)
        self.assertEqual([status(self.service.client(), credential), status(client, credential)], [401, 401])

        other = Service(slurm=False).start()
        self.addCleanup(other.close)
        for wrong in (self.credential(other), self.credential(payload="for Slurm"), "MUNGE:AAAA:", ""):
            self.assertEqual(status(client, wrong), 401)
        self.assertEqual(status(other.client(), self.credential(other)), 401)
        self.assertIn("not made for this service", self.service.log())
        self.assertNotIn(credential[6:40], self.service.log())

    def test_a_credential_is_answered_with_a_secret_and_the_connection_counts_for_nothing(self):
        def who(client, authorization, **headers):
            status, answer = client.api("GET", "whoami", headers={"Authorization": authorization, **headers})
            return answer.get("owner", status)

        client = self.service.client()
        self.assertEqual(who(client, "MUNGE " + self.credential(), **{"Besd-Munge-Secret": "wanted"}), "user1")
        secret, kept = client.response.getheader("Besd-Munge-Secret"), client.connection.sock
        as_user2 = secret.replace(str(pwd.getpwnam("user1").pw_uid), str(pwd.getpwnam("user2").pw_uid), 1)
        for wrong in ("MUNGE connection", "MUNGE-Secret", "MUNGE-Secret " + as_user2, "Bearer " + secret, ""):
            self.assertEqual(who(client, wrong), 401, wrong)
        self.assertIs(client.connection.sock, kept)
        self.assertEqual(who(self.service.client(), "MUNGE-Secret " + secret), "user1")
        # A secret brings no new one, or it could be kept alive for ever.
        self.assertEqual(who(client, "MUNGE-Secret " + secret, **{"Besd-Munge-Secret": "wanted"}), "user1")
        self.assertIsNone(client.response.getheader("Besd-Munge-Secret"))
        self.service.restart()
        self.assertEqual(who(self.service.client(), "MUNGE-Secret " + secret), 401)
        self.assertNotIn(secret, self.service.log())

    def share_settings_for(self, proxy):
        self.share_settings()
        self.shared.write_text(self.shared.read_text().replace(self.service.settings["endpoint"], proxy.endpoint))

    def test_behind_a_proxy_everyone_is_who_they_are(self):
        (self.service.folder / "large").write_bytes(bytes(5 << 20))
        for pooling in (True, False):
            proxy = Proxy(self, pooling)
            self.share_settings_for(proxy)
            for account in ("user1", "user2"):
                output = self.bes(account, "run", "--in", "large", "--", "sh", "-c", "id -un; wc -c <large").stdout
                self.assertEqual(output.split(), [account, str(5 << 20)])
            stranger = Client(proxy.port, self.service.state / "ca.crt")
            self.addCleanup(stranger.connection.close)
            self.assertEqual(stranger.api("GET", "whoami", headers={"Authorization": "MUNGE connection"})[0], 401)

    def test_an_agent_sends_one_credential_and_after_a_restart_another(self):
        def reports():
            return [scheme for status, scheme, _ in proxy.requests() if status in ("204", "409")]

        proxy = Proxy(self)
        self.share_settings_for(proxy)
        command = (self.service.bin / "bes-agent", "--config", self.shared, "--name", "small", "--interval", 0.1)
        agent = self.background(*command, stderr=-1, text=True, user="daemon", group=pwd.getpwnam("daemon").pw_gid)
        until(lambda: len(reports()) >= 5, "five reports")
        self.assertEqual(reports().count("MUNGE"), 1)
        self.service.restart()
        until(lambda: reports().count("MUNGE") == 2 and reports()[-1] == "MUNGE-Secret", "a new secret")
        agent.kill()
        self.assertNotIn("401", agent.stderr.read())

    def test_root_and_system_accounts_get_no_role(self):
        for account in ("root", "bin", "slurm", "besd"):
            self.assertIn("no role from MUNGE", self.refusal(account, "jobs"))
        command = (self.service.bin / "bes", "--config", self.shared, "jobs")
        self.assertIn("has no account", run(*command, user=59999, group=59999, check=False).stderr)
        self.assertIn("may not administer", self.refusal("user1", "admin", "stop"))

    def test_the_launchers_rules_decide_for_the_account_and_its_tokens(self):
        bearer = self.service.client(token=self.bes("user1", "token", "create").stdout.strip())
        self.assertEqual(bearer.output(job("id", "-un")), b"user1\n")
        self.service.kill_launcher()
        self.assertIn("cannot be checked just now", self.refusal("user2", "whoami"))
        self.service.reload()
        self.assertIn("user1", self.bes("user1", "whoami").stdout)
        self.service.start_launcher("--group", "user2")
        self.service.reload()
        self.assertIn("user2", self.bes("user2", "whoami").stdout)
        self.assertIn("none of the groups", self.refusal("user1", "whoami"))
        self.assertFault("NotAuthorized", "none of the groups", bearer.call, "besd:WhoAmI")

    def test_the_agents_account_reports_for_any_node_and_does_nothing_else(self):
        def start_agent(account, node):
            command = (self.service.bin / "bes-agent", "--config", self.shared, "--name", node, "--interval", 0.1)
            return self.background(*command, stderr=-1, text=True, user=account, group=pwd.getpwnam(account).pw_gid)

        for node in ("small", "big"):
            start_agent("daemon", node)
            until(lambda: "processorsBusy" in self.admin.nodes().get(node, {}).get("status", {}), "a report")
        next(line for line in start_agent("user1", "gpua").stderr if "may not report for a node" in line)
        for command in (("jobs",), ("token", "create")):
            self.assertIn("has the role node", self.refusal("daemon", *command))
        self.assertIn("daemon must have the uid 1\n", self.service.besd("check", check=False).stdout)


class OneAccount(MungeTest):
    def test_without_a_launcher_nobody_runs_jobs_as_the_services_account(self):
        self.serve(MUNGE)
        self.share_settings()
        if os.geteuid() == 0:
            self.service.folder.chmod(0o755)
            self.service.bin = self.service.folder
            run("cp", BIN / "bes", self.service.folder)
            self.assertIn("user1", self.bes("user1", "whoami").stdout)
            self.assertIn("accounts.launcher", self.refusal("user1", "run", "--", "true"))
            self.assertIn("system account", self.refusal("bin", "whoami"))
        elif 1000 <= os.geteuid() < 61184:
            self.assertEqual(self.bes(None, "run", "--", "id", "-un").stdout, ME + "\n")
        else:
            self.assertIn("system account", self.refusal(None, "whoami"))

    def test_a_silent_munged_is_named_on_either_side(self):
        self.serve('accounts.munge_socket = "none"')
        self.share_settings()
        self.assertIn("munged does not answer", self.refusal(None, "whoami"))
        self.shared = self.service.client_settings("working.toml", munge_socket=SOCKET)
        self.assertIn("the service's munged does not answer", self.refusal(None, "whoami"))
        self.assertIn("PROBLEM  munged does not answer", self.service.besd("check", check=False).stdout)
