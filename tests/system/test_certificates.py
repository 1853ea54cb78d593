"""The service's own certificates: lists, serial numbers, renewal, warnings and the audit."""
import datetime
import json
import os
import re
import ssl
import time
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from support.pki import PEM
from support.service import BIN, ME, ServiceTest
from support.soap import until


def loaded(file):
    return x509.load_pem_x509_certificate(Path(file).read_bytes())


def serial(file):
    return f"{loaded(file).serial_number:X}"


def days_left(certificate):
    return round((certificate.not_valid_after - datetime.datetime.utcnow()) / datetime.timedelta(days=1))


class CertificateTest(ServiceTest):
    def setUp(self):
        self.serve()
        self.folder = self.service.folder

    def listed(self):
        return {one["serial"]: one for one in json.loads(self.service.besd("cert", "list", "--json").stdout)["certificates"]}

    def expiry_days(self):
        found = re.findall(r'expiry_timestamp_seconds\{kind="(\w+)"\} (\S+)', self.admin.http("GET", "/metrics")[1].decode())
        return {kind: round((float(seconds) - time.time()) / 86400) for kind, seconds in found}


class Register(CertificateTest):
    def test_lists_and_revoking_by_serial(self):
        lost, kept = self.service.issue("ann", "--days", 100), self.service.issue("ann")
        self.service.user("bob", "--account", "robert")
        self.assertRegex(self.service.besd("user", "list").stdout, r"admin +admin +administrator +never\nbob +robert +user")
        expires = loaded(lost[0]).not_valid_after.isoformat()
        self.assertRegex(self.service.besd("cert", "list").stdout, f"{serial(lost[0])} +user +{expires}Z +replaced +/CN=ann")
        self.service.besd("cert", "revoke", "--serial", ":".join(re.findall("..", serial(lost[0]).lower())))
        self.assertEqual([self.service.client(*pair).api("GET", "whoami")[0] for pair in (lost, kept)], [401, 200])
        self.assertIn("no certificate", self.service.besd("cert", "revoke", "--serial", serial(lost[0]), check=False).stderr)
        self.service.besd("cert", "revoke", serial(kept[0]))
        self.assertEqual([one["subject"] for one in self.listed().values()], ["/O=besd/CN=admin"])

        for action in (f"issue certificate {serial(lost[0])} for the user", f"revoke certificate {serial(kept[0])} of the user"):
            line = f'{action} "/CN=ann".* by account "{ME}"'
            self.assertRegex((self.service.state / "audit.log").read_text(), line)
            until(lambda: re.search("audit: " + line, self.service.log()), "the service to log it")

    def test_a_hostlist(self):
        self.service.besd("cert", "issue", "n[01-12],gpu1", "--node", "--days", 20, "--out", self.folder / "nodes")
        self.assertEqual(len(list((self.folder / "nodes").glob("*.key"))), 13)
        node = self.service.client(self.folder / "nodes/n02.crt", self.folder / "nodes/n02.key")
        self.assertEqual([node.report(name, inventory={})[0] for name in ("n02", "n03")], [204, 403])
        again = self.service.besd("cert", "issue", "n[12-13]", "--node", "--out", self.folder / "nodes", check=False)
        self.assertIn("n12.crt exists", again.stderr)
        self.assertEqual(len(self.listed()), 14)
        self.assertIn("and 3 more", self.service.besd("check", check=False).stdout)
        self.service.besd("cert", "revoke", "n[01-10]")
        self.assertEqual((node.report("n02", inventory={})[0], len(self.listed())), (401, 4))

    def test_every_kind_is_warned_of_until_it_is_replaced(self):
        kinds = {"user": ("ann",), "administrator": ("boss", "--admin"), "node": ("n1", "--node")}
        for arguments in kinds.values():
            self.service.issue(*arguments, "--days", 5)
        self.admin.api("POST", "tokens", {"days": 2})
        check = self.service.besd("check", check=False)
        named = set(re.findall(r"PROBLEM  the certificate of the (\w+)", check.stdout))
        self.assertEqual((check.returncode, named), (1, {*kinds}))
        self.assertEqual(self.expiry_days(), {"server": 825, "authority": 7300, "token": 2, **dict.fromkeys(kinds, 5)})
        for arguments in kinds.values():
            self.service.issue(*arguments)
        self.service.besd("check")
        self.assertEqual([self.expiry_days()[kind] for kind in kinds], [365] * 3)

    def test_a_certificate_with_no_known_expiry_works_and_is_named_by_the_check(self):
        pair = self.service.issue("ann", "--days", 9)
        self.service.query("UPDATE certificate SET expires = NULL WHERE serial = ?", serial(pair[0]), file="logins.db")
        self.assertNotIn("expires", self.listed()[serial(pair[0])])
        self.assertIn("the expiry of 1 certificate", self.service.besd("check").stdout)
        self.assertEqual(self.service.client(*pair).get("/api/v1/whoami")["role"], "user")


class Renewal(CertificateTest):
    def agent(self, cert, key, **variables):
        config = self.service.client_settings("agent.toml", cert=cert, key=key)
        command = (BIN / "bes-agent", "--config", config, "--name", "n1", "--interval", 0.1)
        with open(self.folder / "agent.log", "a") as log:
            return self.background(*command, stderr=log, env={**os.environ, **variables})

    def until_agent_says(self, words, times=1):
        until(lambda: (self.folder / "agent.log").read_text().count(words) >= times, words)

    def test_an_agent_renews_its_own_in_a_file_that_holds_the_key_too(self):
        cert, key = self.service.issue("n1", "--node", "--days", 10)
        both = self.folder / "both.pem"
        both.write_text(Path(key).read_text() + Path(cert).read_text())
        self.agent(both, both)
        self.until_agent_says("connecting again")
        self.assertEqual((days_left(loaded(both)), both.stat().st_mode & 0o777), (365, 0o600))
        self.assertEqual(self.service.client(both).report("n1", inventory={})[0], 204)
        self.assertEqual(self.expiry_days()["node"], 365)
        self.assertIn(f"audit: issue certificate {serial(both)} in renewal of {serial(cert)}", self.service.log())
        self.assertEqual(self.service.client(both).api("POST", "certificate/renew")[0], 409)

        self.service.besd("cert", "revoke", "--serial", serial(cert))
        self.until_agent_says("revoked")
        for pair in ((both,), (cert, key)):
            self.assertEqual(self.service.client(*pair).api("POST", "certificate/renew")[0], 401)

    def test_under_systemd_it_goes_to_the_state_folder_and_new_files_still_win(self):
        cert, key = self.service.issue("n1", "--node", "--days", 10)
        (self.folder / "agent-state").mkdir()
        (self.folder / "agent-state/renewed.crt").touch()
        self.agent(cert, key, STATE_DIRECTORY=str(self.folder / "agent-state"))
        self.until_agent_says("connecting again")
        self.assertEqual([days_left(loaded(file)) for file in (cert, self.folder / "agent-state/renewed.crt")], [10, 365])
        self.service.besd("cert", "revoke", "n1")
        self.until_agent_says("revoked")
        self.service.bes("admin", "forget-node", "n1")
        for new, old in zip(self.service.issue("n1", "--node", "--days", 200), (cert, key)):
            os.rename(new, old)
        until(lambda: "n1" in self.admin.nodes(), "a report with the new certificate")

    def test_a_renewal_outlasts_a_restore_from_before_it(self):
        cert, key = self.service.issue("n1", "--node", "--days", 10)
        self.service.besd("backup", self.folder / "backup")
        Path(cert).write_text(self.service.client(cert, key).api("POST", "certificate/renew")[1]["certificate"])
        self.service.stop()
        self.service.besd("restore", self.folder / "backup")
        self.service.start()
        self.assertEqual(self.service.client(cert, key).report("n1", inventory={})[0], 204)
        self.service.besd("cert", "revoke", "--serial", serial(cert))
        self.assertEqual(self.service.client(cert, key).report("n1", inventory={})[0], 401)

    def test_a_lost_answer_costs_nothing_and_repeats_do_not_pile_up(self):
        node = self.service.holder("n1", "--node", "--days", 10)
        serials = [node.api("POST", "certificate/renew")[1]["serial"] for _ in range(3)]
        self.assertEqual(([one in self.listed() for one in serials], len(self.listed())), ([False, False, True], 3))

    def age(self, name):
        """Puts the same certificate in its place, with three days left."""
        file = self.service.state / f"{name}.crt"
        old, now = loaded(file), datetime.datetime.utcnow()
        times = (now - datetime.timedelta(days=1), now + datetime.timedelta(days=3))
        identity = (old.issuer, old.subject, old.public_key(), old.serial_number)
        builder = x509.CertificateBuilder(*identity, *times, list(old.extensions))
        key = serialization.load_pem_private_key((self.service.state / "ca.key").read_bytes(), None)
        (self.folder / "aged").write_bytes(builder.sign(key, hashes.SHA256()).public_bytes(PEM))
        (self.folder / "aged").rename(file)

    def test_the_service_renews_its_own_while_it_runs(self):
        def served():
            return x509.load_pem_x509_certificate(ssl.get_server_certificate(("127.0.0.1", self.service.port)).encode())

        before = served()
        self.admin.get("/api/v1/whoami")
        self.age("admin")
        self.age("server")
        until(lambda: served().serial_number != before.serial_number, "a new server certificate")
        self.assertEqual([days_left(served()), days_left(loaded(self.service.state / "admin.crt"))], [825, 825])
        self.assertEqual(self.admin.api("GET", "whoami")[0], 200)
        self.assertIn("administrator", self.service.bes("whoami").stdout)
        self.assertIn(f"audit: issue certificate {served().serial_number:X}", self.service.log())
