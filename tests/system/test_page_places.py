"""The status page's addresses, its way back, and its dialogs. This runs in Chromium and in Firefox."""
import json
import signal

from selenium.webdriver.common.keys import Keys

from support.browser import PageTest
from support.service import ServiceTest
from support.soap import find, job, until


class Places(PageTest, ServiceTest):
    def test_back_finds_the_place_after_a_longer_list_a_reload_and_a_pasted_link(self):
        self.serve("nodes.stale_after_seconds = 0.5")
        for number in range(10, 50):
            self.admin.report(f"n{number}", inventory={"processors": 2}, sample={})
        browser = self.open_page()
        browser.resize(1280, 500)
        browser.shows("35 more", "#attention-silent")
        browser.click("#period-7d")
        browser.click("#more-silent summary")

        def paste_link():
            browser.sign_in()
            browser.back()

        def paste_link_over_the_cluster():
            browser.visit()
            browser.shows("35 more")
            browser.sign_in()
            until(lambda: "#" not in browser.current_url, "the link to be used")
            browser.click("#more-silent summary")

        for before, between in ((None, None), (None, browser.refresh), (None, paste_link), (paste_link_over_the_cluster, None)):
            if before:
                before()
            browser.value_of("scrollTo(0, 700)")
            browser.value_of("(link => (link.focus({preventScroll: true}), link.click()))(arguments[0])",
                             browser.one("#more-silent a[href*=n45]"))
            browser.shows("n45", "h1")
            if not before:
                self.assertEqual(browser.text_in("#history [aria-current]"), "Week")
            if between:
                between()
                browser.shows("n45", "h1")
            browser.back()
            browser.shows("n49 silent", "#attention-silent")
            until(lambda: (round(browser.value_of("scrollY")), browser.focused()) == (700, "n45"), "the place")

    def test_a_colleague_sees_the_same_jobs_at_a_shared_address(self):
        self.serve()
        ann, bob = self.service.user("ann"), self.service.user("bob")
        for client in (ann, bob, self.service.holder("/O=Lab/CN=Ann Smith")):
            client.submit(job("true"))
        browser = self.open_page(signed_in=False)
        browser.sign_in(self.service.client_settings("ann.toml", user="ann", password="secret of ann"))
        browser.visit("?view=activities&mine=1&start=2h")
        self.lists(1)
        self.assertRegex(browser.current_url, r"\?view=activities&start=20.*Z&owner=ann$")
        browser.click("#field-mine")
        self.lists(3, 2, 1)
        browser.click("#more-filters summary")
        for typed, ids in {"ann SMITH": (3,), "Ann": (1,), "CN=Ann Smith,O=Lab": (3,)}.items():
            browser.fill("#field-owner", typed, Keys.ENTER)
            self.lists(*ids)
        browser.click("#field-mine")
        self.lists(1)
        browser.fill("#field-start", "1 Jul 2020 3pm", Keys.ENTER)
        until(lambda: "start=2020-07-01T13%3A00%3A00Z" in browser.current_url, "the time in full")
        shared = browser.current_url

        colleague = self.open_page(signed_in=False, zone="Asia/Tokyo")
        colleague.sign_in(self.service.client_settings("bob.toml", user="bob", password="secret of bob"))
        colleague.get(shared + "&utm_source=chat&localId=")
        self.lists(1)
        self.assertFalse(colleague.one("#field-mine").is_selected())
        self.assertEqual(colleague.one("#field-start").get_property("value"), "2020-07-01 22:00")
        colleague.shows("“utm_source”, which is no filter")
        colleague.get(shared + "&qos=none")
        colleague.shows("Also filtered by qos none")
        colleague.shows("No jobs")


class Dialogs(PageTest, ServiceTest):
    def test_what_has_been_sent_offers_no_way_back_and_leads_nowhere_once_closed(self):
        self.serve()
        self.admin.wait(self.admin.submit(job("true")))
        browser = self.open_page()
        browser.visit("?view=job&id=1")
        browser.click("#rerun")
        self.service.process.send_signal(signal.SIGSTOP)
        try:
            browser.click("#confirm")
            browser.shows("can no longer be stopped", "dialog")
            self.assertEqual(browser.text_in("#dismiss"), "Close")
            browser.click("#dismiss")
        finally:
            self.service.process.send_signal(signal.SIGCONT)
        until(lambda: self.admin.ids("") == [1, 2], "the rerun")
        browser.await_refresh()
        self.assertIn("Job 1 ", browser.text_in("h1"))

    def test_sign_ins_are_revoked_singly_and_a_dialog_ends_with_its_sign_in(self):
        self.serve()
        bob = self.service.user("bob")
        id = bob.submit(job("sleep", "600"))
        for client in (bob, self.admin):
            self.service.client().api("POST", "session", {"code": client.api("POST", "page-links")[1]["code"]})
        browser = self.open_page(signed_in=False)
        browser.sign_in(self.service.client_settings("bob.toml", user="bob", password="secret of bob"))
        other, admins, own = (one["id"] for one in json.loads(self.service.bes("--json", "sign-in", "list").stdout)["signIns"])
        self.assertEqual(find(bob.call("besd:ListSignIns"), "besd:SignIn/@id"), [other, own])
        self.assertEqual(bob.api("DELETE", "sign-ins/" + admins)[0], 404)
        browser.click("#own-sign-ins")
        browser.shows("from 127.0.0.1 this browser")
        self.confirm("revoke-" + other)
        self.assertEqual([one["id"] for one in self.admin.get("/api/v1/sign-ins")["signIns"]], [admins, own])

        browser.visit(f"?view=job&id={id}")
        browser.click("#cancel")
        browser.one("dialog[open]")
        self.service.bes("sign-in", "revoke", own)
        browser.shows("This sign-in has ended")
        self.assertEqual(browser.texts_in("dialog"), [])
