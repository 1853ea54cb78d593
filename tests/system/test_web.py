"""The JSON routes of listings, and the metrics."""
import re

from support.service import ServiceTest, run
from support.soap import ROOT, job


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
            "besd_accounting_up",
            "besd_scheduler_up",
            "besd_scheduler_poll_age_seconds",
        }:
            self.assertIn(name, metrics)
