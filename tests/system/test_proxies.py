"""bes and the status page through a forward proxy, and behind nginx as docs/deploy.md sets it up."""
import os
import re
import signal
import subprocess

from support.browser import PageTest
from support.proxy import ForwardProxy, Proxy, free_port
from support.service import BIN, ServiceTest, run
from support.soap import ROOT, text, until


class Forward(ServiceTest):
    # Linux connects this address to 127.0.0.1, but bes does not take it for loopback.
    HOST = "0.0.0.0"

    def test_https_proxy_is_used_except_for_no_proxy_and_loopback(self):
        port = free_port()
        self.prepare(f'service.public_url = "https://{self.HOST}:{port}"').port = port
        self.service.start()
        proxy = ForwardProxy(self)
        plain = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}

        def tunnels(host, **variables):
            before = proxy.log().count("CONNECT ")
            endpoint = f"https://{host}:{port}/bes"
            self.assertEqual(self.service.bes("--endpoint", endpoint, "jobs", "--count", env=plain | variables).stdout, "0\n")
            return proxy.log().count("CONNECT ") > before

        self.assertTrue(tunnels(self.HOST, https_proxy=proxy.url))
        self.assertTrue(tunnels(self.HOST, HTTPS_PROXY=proxy.url))
        self.assertFalse(tunnels(self.HOST, https_proxy=proxy.url, no_proxy="other," + self.HOST))
        self.assertFalse(tunnels("127.0.0.1", https_proxy=proxy.url))
        dead = plain | {"https_proxy": f"http://127.0.0.1:{free_port()}"}
        result = self.service.bes("--endpoint", f"https://{self.HOST}:{port}/bes", "whoami", env=dead, check=False)
        self.assertIn("to $no_proxy", result.stderr)


class UnderAPrefix(PageTest, ServiceTest):
    def setUp(self):
        port = free_port()
        self.url = f"https://127.0.0.1:{port}/hpc"
        self.serve(f'service.public_url = "{self.url}"')
        documented = re.search(r"(?s)```nginx\n(.*?)```", (ROOT / "docs/deploy.md").read_text())[1]
        documented = documented.replace(":8443", f":{self.service.port}").replace("/var/lib/besd", str(self.service.state))
        self.proxy = Proxy(self, port=port, locations=documented, serves_root=False)
        token = self.service.bes("token", "create").stdout.strip()
        self.settings = self.service.client_settings("proxied.toml", endpoint=self.url + "/bes", token=token)
        self.command = (BIN / "bes", "--config", self.settings)

    def bes(self, *arguments, **options):
        return run(*self.command, *arguments, cwd=self.service.folder, **options)

    def test_a_job_with_files_from_submit_to_fetch(self):
        (self.service.folder / "large").write_bytes(os.urandom(9 << 20))
        script = "echo begun; cp large copy; echo small >'a b%'"
        self.assertEqual(self.bes("run", "--in", "large", "--out", "copy", "--", "sh", "-c", script).stdout, "begun\n")
        self.bes("get", 1, "*", "--to", "back")
        self.assertEqual((self.service.folder / "copy").read_bytes(), (self.service.folder / "large").read_bytes())
        self.assertEqual((self.service.folder / "back/a b%").read_text(), "small\n")
        self.assertIn("Finished", self.bes("status", 1).stdout)
        self.assertEqual(self.bes("jobs", "--mine", "--count").stdout, "1\n")
        self.assertNotIn("404", [request[0] for request in self.proxy.requests()])

    def test_the_addresses_that_besd_gives_out_have_the_prefix(self):
        self.admin.api("POST", "activities", {"command": ["true"]})
        self.assertEqual(self.admin.response.getheader("Location"), "/hpc/api/v1/activities/1")
        self.assertEqual(text(self.admin.filter(), ".//wsa:Address"), self.url + "/bes")
        self.assertIn(f'"{self.url}/bes"', self.admin.http("GET", "/bes?wsdl")[1].decode())

    def test_an_endpoint_without_the_prefix_is_named_as_the_cause(self):
        wrong = self.service.client_settings("wrong.toml", endpoint=self.proxy.endpoint)
        for command in ("whoami", "jobs", "nodes"):
            self.assertIn("check the endpoint", run(BIN / "bes", "--config", wrong, command, check=False).stderr)

    def test_no_request_leaves_the_path_of_the_endpoint(self):
        settings = self.service.client_settings("no-suffix.toml", endpoint=self.url, user="ann", password="secret")
        run(BIN / "bes", "--config", settings, "status", 1, check=False)
        self.assertNotIn("404", [request[0] for request in until(self.proxy.requests, "a request")])

    def test_a_token_from_the_environment_is_proved_through_the_proxy(self):
        token = self.service.user("ann").api("POST", "tokens", {})[1]["token"]
        no_login = self.service.client_settings("bare.toml", endpoint=self.url + "/bes")
        self.assertIn("ann", run(BIN / "bes", "--config", no_login, "whoami", env={**os.environ, "BES_TOKEN": token}).stdout)

    def test_a_run_outlasts_a_restart_of_besd(self):
        script, gate = self.gated("echo ended")
        client = self.background(*self.command, "run", "--", "sh", "-c", "echo begun; " + script, stdout=subprocess.PIPE)
        self.assertEqual(client.stdout.readline(), b"begun\n")
        self.service.stop(signal.SIGKILL)
        until(lambda: [request[0] for request in self.proxy.requests()].count("502") > 1, "the proxy to answer 502")
        self.service.start()
        gate.touch()
        self.assertEqual((client.stdout.read(), client.wait()), (b"ended\n", 0))

    def test_a_wait_that_begins_during_a_restart_outlasts_it(self):
        self.bes("run", "--", "true")
        self.service.stop()
        clients = [self.background(*self.command, "wait", which, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
                   for which in ("1", "--mine")]
        for client in clients:
            self.assertIn(b"(HTTP 502); trying again", client.stderr.readline())
        self.service.start()
        self.assertEqual([client.wait() for client in clients], [0, 0])

    def test_the_status_page(self):
        self.bes("run", "--name", "the-job", "--", "echo", "its output")
        browser = self.open_page(signed_in=False)
        browser.sign_in(self.settings)
        browser.follow("Jobs")
        browser.shows("the-job")
        browser.follow("1")
        browser.shows("its output")
        self.assertTrue(browser.current_url.startswith(self.url + "/?"), browser.current_url)
        browser.refresh()
        browser.shows("its output")
        self.assertNotIn("404", [request[0] for request in self.proxy.requests()])
