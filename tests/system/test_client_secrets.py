"""Which login bes chooses, and that a token or a password goes only to its own service."""
import json
import os

from support.pki import Holder
from support.proxy import Proxy, free_port
from support.service import BIN, ServiceTest, run
from support.soap import until


class Secrets(ServiceTest):
    def setUp(self):
        self.serve()
        self.token = self.service.user("ann").api("POST", "tokens")[1]["token"]
        self.service.user("bob")
        self.site = Holder(self.service.folder, "CN=Site CA")
        # As the system's authorities do, these vouch for more than one service.
        self.both = self.service.folder / "both.crt"
        self.both.write_bytes((self.service.state / "ca.crt").read_bytes() + self.site.chain)

    def other_site(self, **options):
        """It passes every question on to besd, so it gives true proofs, but they are not about itself."""
        return Proxy(self, pem=self.site.issue_for_loopback().file, **options)

    def who(self, *options, token="", more="", **keys):
        """The owner, or else the error."""
        command = (BIN / "bes", "--config", self.service.client_settings("own.toml", more, **keys), *options, "--json", "whoami")
        result = run(*command, env={**os.environ, "BES_TOKEN": token}, check=False, input="", start_new_session=True)
        return json.loads(result.stdout)["owner"] if result.returncode == 0 else result.stderr

    def assertGotNoLogin(self, proxy):
        self.assertEqual({request[1] for request in until(proxy.requests, "a request")}, {"-"})

    def test_a_profiles_own_login_wins(self):
        admin = {name: self.service.settings[name] for name in ("cert", "key")}
        self.assertEqual(self.who(token=self.token, **admin), "/O=besd/CN=admin")
        self.assertEqual(self.who(token=self.token, user="bob", password="secret of bob"), "bob")
        own = self.admin.api("POST", "tokens")[1]["token"]
        self.assertEqual(self.who(token=self.token, more=f'token = "{own}"'), "/O=besd/CN=admin")
        chosen = f'[profiles.p]\nendpoint = "{self.service.settings["endpoint"]}"\nca = "{self.both}"\nmunge_socket = "none"'
        self.assertIn("munged does not answer", self.who("--profile", "p", token=self.token, more=chosen))

    def test_bes_says_once_that_it_ignores_the_variable(self):
        for token, times in ((self.token, 1), ("", 0)):
            command = (BIN / "bes", "--config", self.service.state / "client.toml", "run", "--", "true")
            said = run(*command, env={**os.environ, "BES_TOKEN": token}, input="").stderr
            self.assertEqual(said.count("$BES_TOKEN is ignored"), times)

    def test_an_error_in_place_of_the_proof_is_not_taken_for_a_revocation(self):
        for status in (429, 500):
            proxy = Proxy(self, locations=f"location /token-proof/ {{ return {status}; }}")
            said = self.who(token=self.token, endpoint=proxy.endpoint)
            self.assertIn(f"answered HTTP {status}", said)
            self.assertNotIn("revoked", said)
            self.assertGotNoLogin(proxy)

    def test_the_variable_is_used_where_the_settings_have_no_login_of_the_users(self):
        for keys in ({}, {"user": "bob"}, {"munge_socket": "none"}):
            self.assertEqual(self.who(token=self.token, **keys), "ann", keys)
        # A read-only token that has been revoked must not give way to MUNGE, which has all rights.
        self.admin.api("DELETE", "tokens/" + self.token)
        self.assertIn("revoked", self.who(token=self.token, munge_socket="none"))

    def test_the_variable_goes_to_no_other_service(self):
        other = self.other_site()
        self.assertIn("$BES_TOKEN, so the token was not sent", self.who(token=self.token, endpoint=other.endpoint, ca=self.both))
        self.assertIn("was not sent", self.who("--endpoint", other.endpoint, token=self.token, ca=self.both))
        self.assertGotNoLogin(other)

    def test_a_profiles_secrets_do_not_follow_the_endpoint_to_another_service(self):
        other = self.other_site()
        elsewhere = ("--endpoint", other.endpoint)
        self.assertIn("was not sent", self.who(*elsewhere, ca=self.both, more=f'token = "{self.token}"'))
        self.assertIn("no password for bob at", self.who(*elsewhere, ca=self.both, user="bob", password="secret of bob"))
        self.assertGotNoLogin(other)

    def test_secrets_follow_their_service_through_a_tunnel(self):
        for pooling in (True, False):
            tunnel = ("--endpoint", Proxy(self, pooling).endpoint)
            self.assertEqual(self.who(*tunnel, ca=self.both, token=self.token), "ann")
            self.assertEqual(self.who(*tunnel, ca=self.both, more=f'token = "{self.token}"'), "ann")
            self.assertEqual(self.who(*tunnel, user="bob", password="secret of bob"), "bob")

    def test_a_proxy_at_the_public_url_may_have_a_certificate_of_its_own(self):
        port = free_port()
        self.service.config.write_text(f'service.public_url = "https://127.0.0.1:{port}"')
        proxy, other = self.other_site(port=port), self.other_site()
        self.service.restart()
        self.assertEqual(self.who(token=self.token, endpoint=proxy.endpoint, ca=self.both), "ann")
        self.assertIn("was not sent", self.who(token=self.token, endpoint=other.endpoint, ca=self.both))

    def test_a_token_outlasts_the_servers_certificate(self):
        (self.service.state / "server.crt").unlink()
        self.service.restart()
        self.assertEqual(self.who(token=self.token), "ann")

    def test_a_hash_cannot_be_found_out_a_digit_at_a_time(self):
        [(hash,)] = self.service.query("SELECT hash FROM token", file="logins.db")
        stranger = self.service.client()
        statuses = [stranger.http("GET", "/token-proof/" + hash[:size])[0] for size in (1, 15, 16, 17, 64)]
        self.assertEqual(statuses, [404, 404, 200, 404, 404])
