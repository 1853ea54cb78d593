"""The JSON routes, the metrics, and the status page in a real browser."""
import re

from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

from support.browser import open_browser
from support.service import ServiceTest, run
from support.soap import ROOT, job, until

HOSTILE = '<img src=x onerror="document.title=1">'


class Routes(ServiceTest):
    def test_a_wrong_parameter_is_never_ignored(self):
        self.serve()
        for path, naming in {
            "activities?stat=Running": "stat",
            "activities?state=Asleep": "Asleep",
            "activities?start=2026-02-30T00:00:00Z": "2026-02-30",
            "nodes?compact=some": "some",
            "nodes?fits=cpus:many": "many",
        }.items():
            status, body = self.admin.http("GET", "/api/v1/" + path)
            self.assertEqual((status, naming in body.decode()), (400, True), body)

    def test_a_long_answer_arrives_whole(self):
        self.serve()
        sample = {"processors": [{"number": number, "utilization": 0.5} for number in range(1000)]}
        for number in range(30):
            self.admin.report(f"n{number}", inventory={"processors": 1000}, sample=sample)
        nodes = self.admin.nodes("perProcessor&name=n[0-29]")
        self.assertEqual(self.admin.response.getheader("Transfer-Encoding"), "chunked")
        self.assertEqual([node["status"]["processors"] for node in nodes.values()], [sample["processors"]] * 30)

    def test_metrics(self):
        self.serve('nodes.resources = [{kind = "gpu", model = "a\\"100", count = 2}]')
        self.admin.wait(self.service.user("ann").submit(job("false", name="private-name")))
        metrics = self.admin.http("GET", "/metrics")[1].decode()
        run("promtool", "check", "metrics", input=metrics)
        for line in ('besd_activities{state="Failed"} 1', 'model="a\\"100",status="available"} 2', "besd_nodes_stale 0"):
            self.assertIn(line, metrics)
        self.assertNotRegex(metrics, "ann|private-name")
        rules = ROOT / "packaging/alerts.yml"
        run("promtool", "check", "rules", rules)
        for name in set(re.findall(r"besd_\w+", rules.read_text())) - {
            "besd_scheduler_up",
            "besd_scheduler_poll_age_seconds",
        }:
            self.assertIn(name, metrics)


class Page(ServiceTest):
    def setUp(self):
        self.serve('nodes = {name = "here", stale_after_seconds = 600}')
        self.browser = open_browser(self.service.settings)
        self.addCleanup(self.browser.quit)

    def visit(self, query):
        self.browser.get(f"https://127.0.0.1:{self.service.port}/{query}")

    def shows(self, wanted):
        until(lambda: wanted in self.browser.execute_script("return document.body.innerText"), repr(wanted))

    def test_from_the_heat_map_to_a_node_by_keyboard(self):
        sample = {"processors": [{"number": 0, "utilization": 0.73}], "resources": [{"kind": "gpu", "utilization": 0.41}]}
        inventory = {"processors": 4, "traits": [HOSTILE], "resources": [{"kind": "gpu", "count": 1}]}
        for name in ("n1", "n2"):
            self.admin.report(name, inventory=inventory, sample=sample)
        self.admin.report("n3", inventory=inventory)
        self.visit("?colour=use")
        self.shows("n[1-3]")
        self.shows("1 stale")
        self.browser.find_element(By.ID, "map-n1").send_keys(Keys.RIGHT, Keys.ENTER)
        self.shows("73%")
        self.assertIn("41%", self.browser.find_element(By.ID, "devices-busy").text)
        self.shows(HOSTILE)
        self.assertEqual((self.browser.title, self.browser.current_url.split("?")[1]), ("n2 · besd", "view=node&name=n2"))
        self.visit("?view=node&name=n3")
        self.shows("has not reported")
        self.assertEqual(self.browser.get_log("browser"), [])

    def test_activities_filter_pages_and_old_data(self):
        for name in (HOSTILE, "second", "third"):
            self.admin.wait(self.admin.submit(job("false", name=name)))
        self.visit("?view=activities&limit=2")
        self.shows(HOSTILE)
        self.shows("exited with code 1")
        self.browser.find_element(By.ID, "next").send_keys(Keys.ENTER)
        self.shows("third")
        self.browser.find_element(By.NAME, "name").send_keys("later", Keys.ENTER)
        self.shows("No activities")
        self.assertTrue(self.browser.current_url.endswith("?view=activities&name=later"))
        self.assertEqual(self.browser.get_log("browser"), [])
        self.admin.submit(job("true", name="later"))
        self.shows("Finished\tlater")
        self.service.stop()
        self.shows("not answering. What you see is")
