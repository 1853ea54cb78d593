"""The status page's list of jobs and its page for one job, in a real browser."""
import tempfile
from pathlib import Path

from selenium.webdriver.common.keys import Keys

from contract.test_arrays import sweep, swept, values
from support.browser import HOSTILE, PageTest
from support.service import ServiceTest
from support.soap import job, shell, until


class JobList(PageTest, ServiceTest):
    def test_order_pages_search_and_mine(self):
        self.serve()
        ann = self.service.holder("/O=Lab/CN=Ann Smith")
        for client, name in ((ann, "beta"), (self.admin, HOSTILE), (ann, "Gamma"), (self.admin, "alpha")):
            client.submit(job("false", name=name))
        array = int(self.service.bes("submit", "--name", "scan", "--array", "1-3", "--", "true").stdout)
        self.service.bes("wait", array)
        browser = self.open_page()
        browser.visit("?view=activities&limit=2")
        self.lists(array, 4)
        browser.shows("1–2 of 5 jobs")
        browser.shows("array of 3: 3 finished")
        presses = next(count for count in range(1, 200) if browser.press(Keys.TAB) or browser.focused() == "next")
        self.assertLess(presses, 16)
        browser.press(Keys.ENTER)
        self.lists(3, 2)
        browser.shows(HOSTILE)

        # A new job moves no page.
        newest = self.admin.submit(job("true", name="new"))
        browser.press(Keys.ENTER)
        self.lists(1)
        browser.shows("6–6 of 6 jobs")
        self.assertEqual(browser.focused(), "next")
        browser.click("#previous")
        self.lists(3, 2)
        browser.click("#sort-name")
        self.lists(2, 4)
        browser.click("#lower-next")
        self.lists(1, 3)
        browser.click("#sort-name")
        self.lists(array, newest)

        for typed, ids in {"SMITH": (3, 1), "amm": (3,), "4": (4,), str(array + 2): (array,)}.items():
            browser.fill("#field-search", typed, Keys.ENTER)
            self.lists(*ids)
            self.assertEqual(browser.focused(), "field-search")
        browser.shows(f"Job {array + 2} is element 2 of array {array}")
        browser.fill("#field-search", "et", Keys.ENTER)
        self.lists(1)
        browser.click("#field-mine")
        browser.shows("No jobs")
        browser.back()
        self.lists(1)
        self.assertFalse(browser.one("#field-mine").is_selected())

        self.service.stop()
        browser.click("#sort-ran")
        browser.shows("the list from before", "#warning")
        self.lists(1)

    def test_mistakes_are_told_in_the_words_of_the_form(self):
        self.serve()
        browser = self.open_page()
        for query, words in {
            "start=soon": "From: “soon” is not a date",
            "start=2026-12-25&end=25+Dec+2026": "Before: it must be later than From",
            "ids=9-3": "Ids: the lower id must come first",
            "onNode=n[1-": "Node: ",
            "array=x": "In array: ",
            "state=Asleep": "State: ",
        }.items():
            browser.visit("?view=activities&" + query)
            browser.shows(words, ".problem")
            self.assertTrue(browser.is_in_sight("[aria-invalid]"), query)
        self.admin.submit(job("true"))
        browser.visit("?view=activities&start=1+Jul+2020+3pm")
        browser.shows("1 job, submitted from 1 Jul 2020, 15:00 CEST")

    def test_dates_as_people_type_them(self):
        self.serve()
        read = """import("/dates.js").then(({readDate}) => {
            try { return readDate(arguments[0], new Date("2027-01-10T12:00:00Z")).toISOString(); }
            catch (error) { return error.message; } })"""
        browser = self.open_page()
        for expected, spellings in {
            "2026-12-24T23:00:00": ["2026-12-25", "2026/12/25", "25.12.2026", "25/12/26", "12/25/2026", "20261225",
                                    " 25 DEC 2026 ", "December 25th, 2026", "25-Dec-2026", "dec 25", "2026-12-25 12am"],
            "2026-12-25T13:30:00": ["2026-12-25 14:30", "2026-12-25T13:30:00.000Z", "25 Dec 2026, 14:30 CET", "Dec 25 at 2:30 PM",
                                    "2026-12-25 13:30 UTC", "2026-12-25T08:30-05:00", "2026-12-25 19:00 GMT+5:30"],
            "2027-01-10T10:00:00": ["2h", "2 hours ago", "120m", "11:00", "today 11am"],
            "2027-01-08T23:00:00": ["yesterday", "9.1.2027"],
            "could be 3 Apr 2026 or 4 Mar 2026": ["03/04/2026"],
            "is not in the calendar": ["2026-02-30", "31 Nov 2026"],
            "has no such time": ["2026-12-25 25:00"],
            "has a zone that is not known": ["2026-12-25 14:30 PST"],
            "is not a date": ["25", "2 months", "Christmas", "2026-12"],
        }.items():
            for typed in spellings:
                self.assertIn(expected, browser.value_of(read, typed), typed)

    def test_a_narrow_screen_sideways_scroll_and_the_way_back(self):
        self.serve()
        for number in range(12):
            self.admin.wait(self.admin.submit(job("false", name=f"a-rather-long-name-for-a-job-of-a-scan-{number}")))
        browser = self.open_page()
        browser.resize(390, 740)
        browser.follow("Jobs")
        browser.shows("12 jobs")
        self.assertTrue(browser.is_in_sight("td.name") and browser.is_in_sight("td.why"))
        self.assertEqual(browser.text_in("td.why"), "the job exited with code 1")

        browser.resize(720, 400)
        place = "[scrollY, document.getElementById('job-list').scrollLeft, getSelection().toString()]"
        browser.value_of("document.getElementById('job-list').scrollTo(40, 0), scrollTo(0, 400)")
        browser.value_of("getSelection().selectAllChildren(document.querySelector('td.why'))")
        browser.await_refresh()
        self.assertEqual(browser.value_of(place), [400, 40, "the job exited with code 1"])
        browser.value_of("getSelection().empty(), document.querySelectorAll('td.name')[3].click()")
        browser.shows("Job 9 ", "h1")
        browser.back()
        browser.shows("12 jobs")
        self.assertEqual((browser.value_of(place), browser.focused()), ([400, 40, ""], "9"))


class JobPage(PageTest, ServiceTest):
    def test_live_output_stays_text_and_files_download(self):
        self.serve()
        script, gate = self.gated("seq 100000 >&2; printf '10%%\\r\\033[1m100%%\\n'; exit 3")
        id = self.admin.submit(shell(f"echo '{HOSTILE}'; mkdir out; echo 42 >'out/a #1?.html'; {script}", name=HOSTILE))
        browser = self.open_page()
        downloads = Path(self.enterContext(tempfile.TemporaryDirectory()))
        browser.execute_cdp_cmd("Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(downloads)})
        browser.visit(f"?view=job&id={id}")
        browser.shows(HOSTILE, "#stdout-text")
        browser.shows("running for", "#timeline")
        browser.value_of("(text => getSelection().setBaseAndExtent(text, 1, text, 4))(document.querySelector('pre').firstChild)")
        gate.touch()
        browser.shows("exit code 3", "#timeline")
        self.assertEqual(browser.text_in("#stdout-text"), HOSTILE + "\n100%\n")
        self.assertEqual(browser.value_of("getSelection().toString()"), "img")
        self.assertTrue(browser.text_in("#stderr-text").endswith("99999\n100000\n"))
        self.assertRegex(browser.text_in("#stderr"), r"This is the last [12]\d\d KiB. Download all 575 KiB")
        self.assertEqual(browser.title, f"Job {id} {HOSTILE} · besd")
        browser.click("#file-list button")
        self.assertEqual(until(lambda: list(downloads.glob("a*.html")), "the download")[0].read_text(), "42\n")

    def test_a_large_file_and_a_stream_go_to_the_disk_and_not_through_the_page(self):
        self.serve()
        id = self.admin.submit(shell("truncate -s 300M 'größe 100%'; seq 100000"))
        self.admin.wait(id)
        browser = self.open_page()
        downloads = Path(self.enterContext(tempfile.TemporaryDirectory()))
        browser.execute_cdp_cmd("Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(downloads)})
        browser.visit(f"?view=job&id={id}")
        for card, name, size in (("#file-list", "größe 100%", 300 << 20), ("#stdout", f"{id}.stdout.txt", 588895)):
            browser.click(card + " button")
            until((downloads / name).exists, "the download")
            self.assertEqual((downloads / name).stat().st_size, size)
        fetched = browser.value_of("performance.getEntriesByType('resource').map(one => one.name)")
        self.assertEqual([url for url in fetched if "/files/" in url or "ticket=" in url], [])
        self.service.stop()
        browser.click("#file-list button")
        browser.shows("not answering", "#file-list")

    def test_hold_release_cancel_and_rerun_each_ask_first(self):
        self.serve()
        first = self.admin.submit(job("sleep", "600", name="first"))
        id = int(self.service.bes("submit", "--after", first, "--", "true").stdout)
        browser = self.open_page()
        browser.visit(f"?view=job&id={id}")
        browser.shows(f"{first} first\tRunning\tmust finish", "#dependencies")
        browser.click("#cancel")
        browser.await_refresh()
        browser.shows(f"Cancel job {id}", "dialog[open]")
        browser.press(Keys.ENTER)
        until(lambda: not browser.texts_in("dialog"), "the dialog to close")
        self.assertEqual(self.admin.status(id)[0], "Pending")
        self.confirm("hold")
        self.assertTrue(self.admin.summary(id)["held"])
        browser.one("#release")
        until(lambda: browser.focused() == "view", "the focus to pass on")
        self.confirm("release")
        self.assertNotIn("held", self.admin.summary(id))

        browser.follow(f"{first} first")
        browser.shows(f"Job {first} first")
        self.confirm("cancel")
        browser.shows("Cancelled", "h1")
        self.confirm("rerun")
        browser.shows(f"Job {id + 1} first")
        self.assertEqual(self.admin.wait(id + 1, "Running")[0], "Running")

    def test_a_sweep_and_a_directory_of_ones_own_mislead_nobody(self):
        self.serve()
        colours = self.admin.submit(swept(job("echo", "x"), sweep("//p:Argument", values("red", "green"))))
        self.service.bes("run", "--chdir", self.service.folder, "--", "touch", "result")
        browser = self.open_page()
        browser.visit(f"?view=job&id={colours + 2}")
        browser.shows("green", "#stdout")
        self.assertNotIn("echo", browser.text_in("#story"))
        browser.visit(f"?view=job&id={colours + 3}")
        browser.shows(f"works in {self.service.folder}", "#files")

    def test_an_array_and_someone_elses_job(self):
        self.serve()
        array = int(self.service.bes("submit", "--array", "1-3", "--", "sh", "-c", "exit $((SLURM_ARRAY_TASK_ID == 2))").stdout)
        self.admin.wait(array)
        browser = self.open_page()
        browser.visit(f"?view=job&id={array}")
        browser.shows("an array of 3 elements: 2 finished, 1 failed")
        self.assertEqual(browser.texts_in("#elements td.state"), ["Finished", "Failed", "Finished"])
        self.confirm("rerun")
        browser.shows("an array of 1 element:")

        self.service.user("bob")
        browser.sign_in(self.service.client_settings("bob.toml", user="bob", password="secret of bob"))
        browser.shows("Signed in as bob")
        browser.visit(f"?view=job&id={array + 2}")
        browser.shows(f"element 2 of array {array}")
        browser.shows("Only its owner or an administrator")
        self.assertEqual(browser.texts_in("article button, #stdout, #files"), [])
        browser.visit("?view=job&id=999")
        browser.shows("999", ".problem")


class Results(PageTest, ServiceTest):
    def test_the_size_the_date_of_expiry_and_a_removal(self):
        self.serve("jobs.keep_days = 30")
        self.admin.output(shell("head -c 2048 /dev/zero >result"))
        until(lambda: self.admin.summary(1).get("files"), "the folder to be measured")
        browser = self.open_page()
        browser.visit("?view=job&id=1")
        browser.shows("Size of its files")
        browser.shows("when the site deletes the job and its files")
        self.service.bes("rm", 1)
        browser.visit("?view=job&id=1")
        browser.shows("they have been deleted", "#story")
