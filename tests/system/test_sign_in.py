"""Links, cookies and keys of the status page, over HTTP and in a browser."""
import http.server
import json
import ssl
import threading

from selenium.webdriver.common.keys import Keys

from support.browser import PageTest
from support.pki import Holder
from support.service import ServiceTest
from support.soap import job, text, until


class Sessions(ServiceTest):
    def setUp(self):
        self.serve()
        self.ann, self.stranger = self.service.user("ann"), self.service.client()

    def sign_in(self, maker):
        """Gives the headers of the page's own requests."""
        status, session = self.stranger.api("POST", "session", {"code": maker.api("POST", "page-links")[1]["code"]})
        self.assertEqual(status, 201, session)
        cookie, *flags = self.stranger.response.getheader("Set-Cookie").split("; ")
        self.assertLessEqual({"Secure", "HttpOnly", "SameSite=Strict"}, set(flags))
        return {"Cookie": "other=1; " + cookie, "Besd-Page-Key": session["key"]}

    def status_with(self, headers, method="GET", path="whoami"):
        return self.stranger.http(method, "/api/v1/" + path, None, headers)[0]

    def test_a_link_works_once_and_its_secrets_are_neither_stored_nor_logged(self):
        link = self.ann.call("besd:CreatePageLink")
        code = text(link, "besd:Code")
        self.assertEqual(text(link, "besd:Url"), f"https://127.0.0.1:{self.service.port}/#link={code}")
        self.assertEqual([self.stranger.api("POST", "session", {"code": code})[0] for _ in range(2)], [201, 403])
        page = self.sign_in(self.ann)
        kept = self.service.log() + str(self.service.query("SELECT * FROM token", file="logins.db"))
        self.assertIn('sign in by login "ann"', kept)
        for secret in (code, page["Besd-Page-Key"], page["Cookie"].rsplit("_", 1)[1]):
            self.assertNotIn(secret, kept)

    def test_an_operator_signs_everyone_out_and_tokens_stay(self):
        pages = [self.sign_in(maker) for maker in (self.ann, self.admin)]
        token = {"Authorization": "Bearer " + self.ann.api("POST", "tokens", {})[1]["token"]}
        self.service.besd("user", "sign-out")
        self.assertEqual([self.status_with(headers) for headers in (*pages, token)], [401, 401, 200])

    def test_a_sign_in_outlasts_a_restart_but_not_signing_out(self):
        page = self.sign_in(self.ann)
        self.service.restart()
        self.stranger = self.service.client()
        self.assertEqual(self.stranger.api("GET", "whoami", None, page)[1]["owner"], "ann")
        self.assertEqual((self.status_with(page, "DELETE", "session"), self.status_with(page)), (204, 401))
        self.assertIn("Max-Age=0", self.stranger.response.getheader("Set-Cookie"))
        self.assertNotIn("Basic", self.stranger.response.getheader("WWW-Authenticate"))

    def test_only_the_page_itself_can_read_or_act(self):
        page = self.sign_in(self.ann)
        cancel = f"activities/{self.ann.submit(job('sleep', '600'))}/cancel"
        cookie = {"Cookie": page["Cookie"]}
        reads = [("GET", path) for path in ("whoami", "activities", "activities/1/document", "activities/1/stdout")]
        for headers in (cookie, {**page, "Besd-Page-Key": "guess"}, {"Besd-Page-Key": page["Besd-Page-Key"]}):
            for method, path in (*reads, ("POST", cancel), ("POST", "session/tickets"), ("DELETE", "session")):
                self.assertEqual(self.status_with(headers, method, path), 401, (headers, path))
                # Or a neighbour could sign the browser out.
                self.assertIsNone(self.stranger.response.getheader("Set-Cookie"))
        self.assertEqual(self.service.holder("bob").api("GET", "whoami", None, cookie)[1]["owner"], "/CN=bob")
        self.assertEqual(self.status_with({**page, "Origin": "https://127.0.0.1:1"}, "POST", cancel), 403)
        for path in ("tokens", "page-links"):
            self.assertEqual(self.status_with(page, "POST", path), 403, path)
        self.assertEqual(self.status_with({"Authorization": "Bearer " + page["Cookie"].rsplit("=", 1)[1]}), 401)
        self.assertFault("NotAuthorized", "", self.stranger.post, self.stranger.envelope("besd:WhoAmI"), headers=page)
        self.assertEqual(self.status_with(page, "POST", cancel), 200)

    def test_a_ticket_reads_one_path_with_the_cookie_of_its_sign_in(self):
        self.ann.output(job("echo", "private"))
        page, other = self.sign_in(self.ann), self.sign_in(self.ann)
        cookie, asked = {"Cookie": page["Cookie"]}, {"path": "/api/v1/activities/1/stdout"}
        query = "?ticket=" + self.stranger.api("POST", "session/tickets", asked, page)[1]["ticket"]
        self.assertEqual(self.stranger.http("GET", asked["path"] + query, None, cookie), (200, b"private\n"))
        for headers, method, path in (
            ({}, "GET", "activities/1/stdout" + query),
            ({"Cookie": other["Cookie"]}, "GET", "activities/1/stdout" + query),
            (cookie, "GET", "activities/1/stdout" + query.replace("=1", "=2", 1)),
            (cookie, "GET", "activities/1/stderr" + query),
            (cookie, "POST", "session/tickets" + query),
        ):
            self.assertEqual(self.status_with(headers, method, path), 401, path)
        ticket = self.stranger.api("POST", "session/tickets", {"path": "/api/v1/activities/1/files/f"}, page)[1]["ticket"]
        file = "activities/1/files/f?ticket=" + ticket
        self.assertEqual([self.status_with(cookie, method, file) for method in ("GET", "PUT")], [404, 401])
        self.assertEqual(self.stranger.api("POST", "session/tickets", {"path": "/metrics"}, page)[0], 400)
        self.assertEqual(self.ann.api("POST", "session/tickets", asked)[0], 409)
        self.status_with(page, "DELETE", "session")
        self.assertEqual(self.status_with(cookie, "GET", "activities/1/stdout" + query), 401)

    def test_a_sign_in_has_no_more_rights_than_what_it_was_made_with(self):
        token = self.ann.api("POST", "tokens", {"readOnly": True})[1]
        by_token, by_password = self.sign_in(self.service.client(token=token["token"])), self.sign_in(self.ann)
        by_certificate = self.sign_in(self.service.holder("/CN=Bob"))
        self.assertEqual(self.stranger.api("GET", "whoami", None, by_token)[1]["session"]["readOnly"], True)
        self.assertEqual(self.status_with(by_token, "POST", f"activities/{self.ann.submit(job('true'))}/cancel"), 403)
        for page, take_away in (
            (by_token, lambda: self.ann.api("DELETE", "tokens/" + token["id"])),
            (by_password, lambda: self.service.besd("user", "add", "ann", input="another\n")),
            (by_certificate, lambda: self.service.besd("cert", "revoke", "/CN=Bob")),
        ):
            self.assertEqual(self.status_with(page), 200)
            take_away()
            self.assertEqual(self.status_with(page), 401)

    def test_the_oldest_of_many_sign_ins_gives_way(self):
        others, pages = self.sign_in(self.admin), [self.sign_in(self.ann) for _ in range(21)]
        self.assertEqual(sorted(self.status_with(page) for page in (others, *pages)), [200] * 21 + [401])
        self.assertEqual([self.status_with(page) for page in (others, pages[-1])], [200, 200])


class InBrowser(PageTest, ServiceTest):
    def test_a_password_a_token_and_a_link(self):
        self.serve()
        self.service.besd("user", "add", "ann", input="sécret: of ann\n")
        browser = self.open_page(signed_in=False)
        browser.visit("?view=activities")
        browser.fill("#user", "ann", Keys.TAB, "wrong", Keys.ENTER)
        browser.shows("Wrong user name or password")
        browser.fill("#password", "sécret: of ann", Keys.ENTER)
        browser.shows("Signed in as ann")
        browser.shows("No jobs")
        self.assertNotIn("cret", json.dumps(browser.value_of("[{...localStorage}, document.cookie]")))
        browser.click("#sign-out")
        browser.shows("Sign in")

        browser.fill("#token", self.service.bes("token", "create", "--read-only").stdout.strip() + " ", Keys.ENTER)
        browser.shows("Signed in as admin (administrator, read-only)")
        browser.visit(f"?view=job&id={self.admin.submit(job('sleep', '600'))}")
        browser.shows("can only read")
        self.assertEqual(browser.texts_in("article button"), [])
        browser.click("#sign-out")
        browser.shows("Sign in")

        link = self.service.bes("page").stdout.strip()
        browser.get(link)
        browser.shows("Signed in as admin")
        self.assertNotIn("link", browser.current_url)
        browser.click("#sign-out")
        browser.shows("Sign in")
        browser.get(link)
        browser.shows("has been used")

    def test_a_site_on_another_port_can_neither_read_nor_act_nor_frame_the_page(self):
        self.serve()
        id = self.admin.submit(job("sleep", "600"))
        browser = self.open_page()
        cookies = []

        class Neighbour(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                cookies.append(self.headers["Cookie"])
                self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n<p>A neighbour")

        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(Holder(self.service.folder, "CN=Neighbour").issue_for_loopback().file)
        server = self.enterContext(http.server.ThreadingHTTPServer(("127.0.0.1", 0), Neighbour))
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        self.addCleanup(server.shutdown)

        browser.get(f"https://127.0.0.1:{server.server_port}/")
        cancel = f"/api/v1/activities/{id}/cancel"
        post = "fetch(arguments[0], {method: 'POST', mode: 'no-cors', credentials: 'include'}).then(() => 'sent')"
        self.assertEqual(browser.value_of(post, f"https://127.0.0.1:{self.service.port}{cancel}"), "sent")
        cookie = {"Cookie": until(lambda: cookies)[0]}
        self.assertIn("__Host-besd", cookie["Cookie"])
        for method, path in (("POST", cancel), ("GET", f"/api/v1/activities/{id}/document"), ("GET", "/metrics")):
            self.assertEqual(self.service.client().http(method, path, None, cookie)[0], 401, path)
        browser.visit()
        browser.shows("Signed in as")
        self.assertIn(self.admin.status(id)[0], ("Pending", "Running"))
        self.admin.http("GET", "/")
        self.assertIn("frame-ancestors 'none'", self.admin.response.getheader("Content-Security-Policy"))
