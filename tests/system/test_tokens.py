"""Tokens, bes login, and asking for a password."""
import json
import os
import pty
import re
import tomllib
from datetime import datetime, timedelta, timezone

from support.pki import Holder
from support.proxy import Proxy
from support.service import BIN, ME, ServiceTest, run
from support.soap import find, job, tag, text, until
from support.staging import StagingTest


def days_left(token):
    return round((datetime.fromisoformat(token["expires"]) - datetime.now(timezone.utc)) / timedelta(days=1))


class TokenTest(ServiceTest):
    def bearer(self, maker, **fields):
        status, token = maker.api("POST", "tokens", fields)
        self.assertEqual(status, 201, token)
        bearer = self.service.client(token=token["token"])
        self.assertEqual(bearer.get("/api/v1/whoami"), maker.get("/api/v1/whoami"))
        return bearer

    def assertShutOut(self, bearer, why):
        status, error = bearer.api("GET", "whoami")
        self.assertEqual((status, error.get("code")), (401, "unauthenticated"), error)
        self.assertIn(why, error["error"])
        self.assertFault("NotAuthorized", why, bearer.call, "besd:WhoAmI")


class Tokens(TokenTest):
    def test_from_the_command_line_to_the_end(self):
        self.serve()
        self.service.user("ann")
        ann = (BIN / "bes", "--config", self.service.client_settings("ann.toml", user="ann", password="secret of ann"))
        token = run(*ann, "token", "create", "--name", "night <job>", "--days", 7).stdout
        self.assertRegex(token, r"^bes_\w+\n$")
        with_token = (BIN / "bes", "--config", self.service.client_settings("token.toml", token=token.strip()))
        (self.service.folder / "large").write_bytes(bytes(3 << 20))
        counted = run(*with_token, "run", "--in", self.service.folder / "large", "--", "wc", "-c", "large")
        self.assertEqual(counted.stdout[:7], "3145728")
        self.assertEqual(self.admin.summary(1)["owner"], "ann")
        no_login = (BIN / "bes", "--config", self.service.client_settings("none.toml"))
        self.assertIn("ann", run(*no_login, "whoami", env={**os.environ, "BES_TOKEN": token}).stdout)
        self.assertIn("a token may not make a token", run(*with_token, "token", "create", check=False).stderr)

        self.service.restart()
        (listed,) = json.loads(run(*with_token, "--json", "token", "list").stdout)["tokens"]
        self.assertEqual((listed["name"], listed["owner"], days_left(listed)), ("night <job>", "ann", 7))
        self.assertIn(listed["id"], self.service.bes("token", "list").stdout)
        run(*ann, "token", "revoke", "night <job>")
        self.assertIn("revoked", run(*with_token, "whoami", check=False).stderr)
        for action in ("create token", "revoke token", "with token"):
            self.assertIn(f"{action} {listed['id']}", self.service.log())

    def test_a_secret_is_in_no_file_and_no_log(self):
        self.serve()
        bearer = self.bearer(self.admin)
        secret = bearer.token.split("_")[-1]
        bearer.output(job("env"))
        self.assertShutOut(self.service.client(token=bearer.token + "0"), "unknown")
        self.service.client(login=(bearer.token, bearer.token)).api("GET", "whoami")
        self.assertNotIn(secret, json.dumps(self.admin.get("/api/v1/tokens")))
        self.service.besd("backup", self.service.folder / "backup")
        self.assertEqual(self.admin.api("DELETE", "tokens/" + bearer.token)[0], 200)
        self.assertIn("failed login with a token", self.service.log())
        for file in self.service.folder.rglob("*"):
            self.assertFalse(file.is_file() and secret.encode() in file.read_bytes(), file)

        self.service.stop()
        self.service.besd("restore", self.service.folder / "backup")
        self.service.start()
        self.assertEqual(self.service.client(token=bearer.token).api("GET", "whoami")[0], 401)

    def test_only_its_owner_and_administrators_see_and_revoke_one(self):
        self.serve()
        ann, bob = self.service.user("ann"), self.service.holder("bob")
        bearers = [self.bearer(ann, name="same") for _ in range(2)]
        first, second = find(ann.call("besd:ListTokens"), "besd:Token/@id")
        self.assertEqual(bob.get("/api/v1/tokens"), {"tokens": []})
        self.assertEqual([bob.api("DELETE", "tokens/" + first)[0], ann.api("DELETE", "tokens/same")[0]], [404, 409])
        self.assertEqual(text(self.admin.call("besd:RevokeToken", tag("besd:Id", first)), "besd:Token/@owner"), "ann")
        self.assertEqual(sorted(bearer.api("GET", "whoami")[0] for bearer in bearers), [200, 401])
        self.assertEqual([token["id"] for token in self.admin.get("/api/v1/tokens")["tokens"]], [second])

    def test_how_long_and_how_many(self):
        self.serve("accounts.token_days = 30\nlimits.tokens_per_owner = 2")
        self.assertEqual(days_left(self.admin.api("POST", "tokens")[1]), 30)
        mistakes = [({"days": 31}, "token_days"), ({"days": 0}, "days"), ({"name": "a\nb"}, "name"), ({"ro": 1}, "'ro'")]
        for fields, naming in mistakes:
            status, error = self.admin.api("POST", "tokens", fields)
            self.assertEqual(status, 400)
            self.assertIn(naming, error["error"])
        self.assertFault("InvalidRequestMessage", "Readonly", self.admin.call, "besd:CreateToken", tag("besd:Readonly", "true"))
        brief = self.service.client(token=self.admin.api("POST", "tokens", {"days": 1e-5})[1]["token"])
        until(lambda: brief.api("GET", "whoami")[0] == 401, "the token to expire")
        self.assertShutOut(brief, "expired")
        self.assertEqual([self.admin.api("POST", "tokens", {"days": 1})[0] for _ in range(2)], [201, 429])
        self.assertRegex(self.service.besd("check").stdout, r"WARNING  the token \w+ of /O=besd/CN=admin expires")


class Makers(TokenTest):
    """A token never outlasts its maker's access."""

    def test_a_password_user(self):
        self.serve()
        removed, changed = self.bearer(self.service.user("ann", "--admin")), self.bearer(self.service.user("bob"))
        self.service.besd("user", "remove", "ann")
        self.assertShutOut(removed, "no user ann")
        self.service.user("ann")
        self.assertShutOut(removed, "changed")
        self.service.besd("user", "add", "bob", input="another\n")
        self.assertShutOut(changed, "changed")

    def test_a_certificate_of_the_service(self):
        self.serve()
        holder = self.service.holder("ann", "--days", 3)
        bearer = self.bearer(holder, days=50)
        self.assertEqual(days_left(holder.get("/api/v1/tokens")["tokens"][0]), 3)
        self.service.besd("cert", "revoke", "ann")
        self.service.issue("ann")
        self.assertShutOut(bearer, "revoked")

    def test_a_grid_certificate_or_its_proxy(self):
        folder = self.prepare('tls.ca_folder = "certificates"\naccounts.map_file = "map"').folder
        authority = Holder(folder, "CN=Site CA")
        authority.install(folder / "certificates")
        (folder / "map").write_text(f"/CN=ann {ME}\n/CN=bob {ME}\n")
        self.service.start()
        ann, bob = authority.issue("CN=ann"), authority.issue("CN=bob")
        anns, bobs = self.bearer(self.service.client(ann.proxy().file)), self.bearer(self.service.client(bob.file))
        self.assertEqual(days_left(anns.get("/api/v1/tokens")["tokens"][0]), 1)
        authority.install(folder / "certificates", revoked=[ann])
        (folder / "map").write_text(f"/CN=ann {ME}\n")
        self.service.reload()
        self.assertShutOut(anns, "revoked")
        self.assertShutOut(bobs, "not mapped")

    def test_a_pam_account(self):
        settings = 'accounts.pam_service = "besd"\naccounts.pam_folder = "."\naccounts.password_cache_seconds = 0'
        folder = self.prepare(settings).folder
        rules = f"auth required pam_permit.so\naccount required pam_exec.so quiet /usr/bin/test -e {folder}/good\n"
        (folder / "besd").write_text(rules)
        (folder / "good").touch()
        self.service.start()
        bearer = self.bearer(self.service.client(login=("carol", "sesame")))
        (folder / "good").unlink()
        self.assertShutOut(bearer, "PAM refuses")

    def test_one_connection_keeps_its_certificate_and_its_tokens_apart(self):
        self.serve()
        tokens = {name: self.bearer(self.service.holder(name)).token for name in ("ann", "bob")}
        client = self.service.holder("carol")
        for name in ("carol", "ann", "bob", "carol"):
            client.token = tokens.get(name)
            self.assertEqual(client.get("/api/v1/whoami")["owner"], "/CN=" + name)
        client.token = "wrong"
        self.assertShutOut(client, "unknown")


class Login(StagingTest):
    def setUp(self):
        self.serve()
        port = self.sshd()
        self.trust_sshd(port)
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.folder / "key")
        (self.folder / "authorized").write_text((self.folder / "key.pub").read_text())
        options = f"-F none -i {self.folder}/key -p {port} -o HostName=127.0.0.1 -o UserKnownHostsFile={self.folder}/known_hosts"
        (self.folder / "ssh").write_text(f'#!/bin/sh\nexec /usr/bin/ssh {options} -o BatchMode=yes "$@"\n')
        (self.folder / "ssh").chmod(0o755)
        self.laptop = {"PATH": f"{self.folder}:/usr/bin:/bin", "HOME": str(self.folder / "laptop")}
        self.file = self.folder / "laptop/.config/bes/client.toml"

    def login(self, *arguments, **options):
        remote = f"echo 'Welcome {{friend}}'; {BIN}/bes --config {self.service.state}/client.toml"
        return run(BIN / "bes", "login", "--remote-bes", remote, *arguments, env=self.laptop, **options)

    def test_a_laptop_is_ready_in_one_command(self):
        self.assertIn("Logged in", self.login(f"{ME}@head.example.org", "--name", "Ann's $(laptop)", "--days", 2).stdout)
        self.assertEqual(run(BIN / "bes", "run", "--", "echo", "hello", env=self.laptop).stdout, "hello\n")
        self.assertEqual(self.file.stat().st_mode & 0o777, 0o600)
        (token,) = self.admin.get("/api/v1/tokens")["tokens"]
        self.assertEqual((token["name"], days_left(token)), ("Ann's $(laptop)", 2))

    def test_what_the_file_already_holds_stays(self):
        self.file.parent.mkdir(parents=True)
        old = '[ profiles.head ]\r\nendpoint = "https://old"\r\nuser = "x"\r\n'
        other = '# next\r\n[profiles.other]\r\nendpoint = "https://b"'
        self.file.write_text(f'\ufeff# mine\r\nendpoint = "https://a"\r\n{old}{other}')
        self.assertIn("--profile head", self.login("head", "--read-only").stderr)
        settings = tomllib.loads(self.file.read_text())
        self.assertEqual((settings["endpoint"], settings["profiles"]["other"]), ("https://a", {"endpoint": "https://b"}))
        self.assertEqual(sorted(settings["profiles"]["head"]), ["ca_pem", "endpoint", "token"])
        self.assertEqual(re.findall("#.*", self.file.read_text()), ["# mine", "# next"])
        refused = run(BIN / "bes", "--profile", "head", "run", "--", "true", env=self.laptop, check=False)
        self.assertIn("read-only", refused.stderr)

    def test_through_a_tunnel(self):
        tunnel = Proxy(self)
        self.assertIn(f"Logged in to https://127.0.0.1:{tunnel.port}", self.login("head", "--endpoint", tunnel.endpoint).stdout)

    def test_an_endpoint_that_is_another_service_of_the_same_authority_gets_no_token(self):
        authority = Holder(self.folder, "CN=Site CA")
        authority.install(self.folder / "authorities")
        own = authority.issue_for_loopback().file
        self.service.config.write_text(f'tls = {{certificate = "{own}", key = "{own}", ca_folder = "authorities"}}')
        self.service.restart()
        other = Proxy(self, pem=authority.issue_for_loopback().file)
        self.assertIn("no profile was written", self.login("head", "--endpoint", other.endpoint, check=False).stderr)
        self.assertEqual((self.file.exists(), other.requests()), (False, [["200", "-"]]))
        self.assertIn("Logged in", self.login("head", "--endpoint", Proxy(self, pem=own).endpoint).stdout)

    def test_a_failure_changes_nothing(self):
        failed = run(BIN / "bes", "login", "head", "--remote-bes", "none", env=self.laptop, check=False)
        self.assertIn("--remote-bes", failed.stderr)
        self.assertEqual(list(self.file.parent.iterdir()), [])
        self.file.write_text('profiles = {head = {endpoint = "https://old"}}\n')
        self.assertIn("was not changed", self.login("head", check=False).stderr)
        self.assertEqual((list(self.file.parent.iterdir()), self.admin.get("/api/v1/tokens")["tokens"]), ([self.file], []))


class Prompt(ServiceTest):
    def test_a_missing_password_is_asked_for_and_not_shown(self):
        self.serve()
        self.service.user("ann")
        command = (BIN / "bes", "--config", self.service.client_settings("ann.toml", user="ann"), "run", "--", "echo", "ran")
        self.assertIn("no terminal", run(*command, check=False, input="", start_new_session=True).stderr)

        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        self.addCleanup(os.close, theirs)
        client = self.background("setsid", "--wait", "--ctty", *command, stdin=theirs, stdout=-1, stderr=theirs)
        shown = b""
        while not shown.endswith(b": "):
            shown += os.read(ours, 999)
        self.assertIn(b"Password for ann", shown)
        os.write(ours, b"secret of ann\n")
        self.assertEqual((client.stdout.read(), client.wait()), (b"ran\n", 0))
        self.assertNotIn(b"secret", os.read(ours, 999))
