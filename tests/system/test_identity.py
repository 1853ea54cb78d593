"""Grid certificates, the map file, passwords and reloading."""
import os

from support.pki import INDEPENDENT, Holder
from support.service import BIN, ME, ServiceTest, run
from support.soap import Client, job, tag, text

ANN = "CN=Ann 12345,O=Lab\\, Inc,DC=org"


def who(client):
    reply = client.call("besd:WhoAmI")
    return text(reply, "besd:Owner"), text(reply, "besd:Role")


class Site(ServiceTest):
    def setUp(self):
        self.prepare(
            'tls.ca_folder = "certificates"\naccounts.map_file = "grid-mapfile"\n'
            '[[access.certificates]]\nrole = "administrator"\nsubject = "CN=Boss"\nissuer = "/CN=Site CA"'
        )
        self.folder = self.service.folder
        self.authority = Holder(self.folder, "CN=Site CA")
        self.authority.install(self.folder / "certificates")
        self.ann = self.authority.issue(ANN)
        self.map = self.folder / "grid-mapfile"
        self.map.write_text(f'# people\r\n"/DC=org/O=Lab, Inc/CN=Ann 12345" {ME}\r\n/CN=Boss {ME}\r\n/O=besd/CN=admin {ME}')
        self.service.start()

    def refused(self, holder, why):
        self.assertFault("NotAuthorized", why, who, self.service.client(holder.file))

    def test_proxies_are_the_same_owner(self):
        id = self.service.client(self.ann.proxy().file).submit(job("sleep", "600"))
        twice = self.ann.proxy().proxy()
        self.assertEqual(who(self.service.client(twice.file)), ("/DC=org/O=Lab, Inc/CN=Ann 12345", "user"))
        self.service.bes("cancel", id, env={**os.environ, "X509_USER_PROXY": str(twice.file)})
        self.assertIn(f'audit: terminate activity {id} by certificate "/DC=org/O=Lab, Inc/CN=Ann 12345"', self.service.log())
        self.refused(self.ann.proxy(days=-1), "expired")
        self.refused(self.ann.proxy(INDEPENDENT), "independent")
        self.refused(self.ann.issue("CN=Boss"), "not accepted")

    def test_strangers(self):
        self.refused(self.authority.issue("CN=Unmapped"), "not mapped")
        self.refused(Holder(self.folder, "CN=Site CA").issue(ANN), "not accepted")
        self.refused(self.authority.issue(ANN, days=-1), "expired")

    def test_a_role_is_tied_to_issuer_and_subject(self):
        other = Holder(self.folder, "CN=Other CA")
        other.install(self.folder / "certificates")
        self.service.reload()
        holders = [self.authority.issue("CN=Boss"), other.issue("CN=Boss"), other.issue("CN=admin,O=besd")]
        self.assertEqual([who(self.service.client(one.file))[1] for one in holders], ["administrator", "user", "user"])

    def test_a_crl_cuts_off_a_kept_connection_and_proxies(self):
        kept = self.service.client(self.ann.file)
        who(kept)
        self.authority.install(self.folder / "certificates", revoked=[self.ann])
        self.service.reload()
        self.assertFault("NotAuthorized", "revoked", who, kept)
        self.refused(self.ann.proxy(), "revoked")
        self.authority.install(self.folder / "certificates", crl_days=-1)
        self.service.reload()
        self.refused(self.ann, "CRL has expired")

    def test_a_bad_line_of_the_map_costs_only_that_line(self):
        self.map.write_text(f'"/CN=Unclosed {ME}\n/CN=New {ME}\n')
        for times, take_up in enumerate((self.service.reload, self.service.restart), start=1):
            take_up()
            self.assertEqual(who(self.service.client(self.authority.issue("CN=New").file)), ("/CN=New", "user"))
            self.refused(self.ann, "not mapped")
            self.assertEqual(self.service.log().count("grid-mapfile:1: the quotation mark is not closed"), times)

    def test_a_bad_file_keeps_the_old_one_and_check_says_why(self):
        self.assertIn(f"runs as {ME}", self.service.besd("check", "--cert", self.ann.proxy().file).stdout)
        self.map.write_text('\n"/CN=Unclosed ann\n')
        (self.folder / "certificates/00000000.0").write_text("junk")
        self.service.reload()
        self.assertEqual(who(self.service.client(self.ann.file))[1], "user")
        (self.service.state / "ca.key").chmod(0o644)
        result = self.service.besd("check", check=False)
        self.assertEqual(result.returncode, 1)
        for problem in ("grid-mapfile:2:", "00000000.0", "ca.key has loose permissions"):
            self.assertIn(problem, result.stdout)

    def test_a_host_certificate_is_reloaded_and_its_name_is_checked(self):
        host = self.folder / "host.pem"
        self.authority.issue("CN=elsewhere", days=3).file.rename(host)
        self.service.config.write_text(
            'tls.certificate = "host.pem"\ntls.key = "host.pem"\n' + self.service.config.read_text()
        )
        self.service.restart()
        self.assertIn("name", self.service.bes("whoami", check=False).stderr)
        self.assertIn("host.pem expires on", self.service.besd("check", check=False).stdout)
        self.authority.issue_for_loopback().file.rename(host)
        self.service.reload()
        self.assertIn("administrator", self.service.bes("whoami").stdout)


class Passwords(ServiceTest):
    def test_a_password_decides_and_never_poses_as_a_subject(self):
        self.serve()
        id = self.service.holder("ann").submit(job("sleep", "600"))
        self.assertEqual(self.service.besd("user", "add", "/CN=ann", input="x\n", check=False).returncode, 1)
        login = self.service.user("ann").login
        both = self.service.client(self.service.settings["cert"], self.service.settings["key"], login)
        self.assertEqual(who(both), ("ann", "user"))
        self.assertFault("NotAuthorized", "someone else's", both.terminate, id)
        both.login = ("ann", "wrong")
        self.assertFault("NotAuthorized", "wrong user name or password", who, both)

    def test_a_change_or_removal_takes_effect_at_once(self):
        self.serve()
        ann, holder = self.service.user("ann"), self.service.holder("bob")
        who(ann), who(holder)
        self.service.besd("user", "add", "ann", input="new & <odd>\r\n")
        self.assertFault("NotAuthorized", "wrong", who, ann)
        config = self.service.client_settings("ann.toml", user="ann", password="new & <odd>")
        self.assertIn("ann", run(BIN / "bes", "--config", config, "whoami").stdout)
        self.service.besd("user", "remove", "ann")
        self.assertEqual(run(BIN / "bes", "--config", config, "whoami", check=False).returncode, 1)
        self.assertIn("exists", self.service.besd("cert", "issue", "x", "--out", self.service.state / "ca", check=False).stderr)
        self.service.besd("cert", "revoke", "bob")
        self.assertFault("NotAuthorized", "revoked", who, holder)
        self.assertNotRegex(self.service.log(), "secret of|<odd>")

    def test_guessing_is_cut_off_and_others_are_not(self):
        self.serve("limits.failed_logins_per_minute = 3")
        ann, bob = self.service.user("ann"), self.service.user("bob")
        who(ann)
        guesser = self.service.client(login=("ann", "guess"))
        for why in ["wrong user name"] * 3 + ["limits.failed_logins_per_minute"]:
            self.assertFault("NotAuthorized", why, who, guesser)
        guesser.login = ann.login
        self.assertFault("NotAuthorized", "too many", who, guesser)
        self.assertEqual((who(ann)[0], who(bob)[0]), ("ann", "bob"))
        # Behind a proxy, the guesser may get the very connection on which Ann has logged in.
        for ann.login in (("ann", "guess"), guesser.login):
            self.assertFault("NotAuthorized", "too many", who, ann)

    def test_pam(self):
        self.prepare('accounts.pam_service = "besd"\naccounts.pam_folder = "."')
        checker = self.service.folder / "checker"
        checker.write_text('#!/bin/sh\n[ "$PAM_USER:$(tr -d "\\0")" = carol:sesame ]\n')
        checker.chmod(0o755)
        rules = f"auth required pam_exec.so quiet expose_authtok {checker}\naccount required pam_permit.so\n"
        (self.service.folder / "besd").write_text(rules)
        self.service.start()
        self.assertEqual(who(self.service.client(login=("carol", "sesame"))), ("carol", "user"))
        self.assertFault("NotAuthorized", "wrong", who, self.service.client(login=("carol", "other")))

    def test_an_expired_timestamp_names_the_skew(self):
        self.serve()
        header = tag("wsse:Security", tag("Timestamp", tag("Expires", "2020-01-01T00:00:00Z"), xmlns="urn:wsu"))
        self.assertFault("NotAuthorized", "clock skew of 300 s", self.admin.call, "besd:WhoAmI", header=header)

    def test_a_server_of_another_authority_is_not_believed(self):
        self.serve()
        other = Holder(self.service.folder, "CN=Other")
        config = self.service.client_settings("other.toml", ca=other.file, user="a", password="b")
        self.assertIn("cannot set up TLS", run(BIN / "bes", "--config", config, "whoami", check=False).stderr)
        self.assertRaises(OSError, who, Client(self.service.port, other.file))
