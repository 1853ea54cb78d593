"""A real Prometheus scrapes besd, and answers every query of the Grafana dashboard."""
import json
import subprocess
import urllib.parse
import urllib.request

from support.service import run
from support.slurm import SlurmTest, sbatch
from support.soap import ROOT, until

ADDRESS = "127.0.0.1:19090"  # The cluster has a network of its own.
SCRAPING = """global: {{scrape_interval: 1s}}
scrape_configs:
  - job_name: besd
    scheme: https
    tls_config: {{ca_file: {state}/ca.crt, cert_file: {state}/admin.crt, key_file: {state}/admin.key}}
    static_configs: [{{targets: ["127.0.0.1:{port}"]}}]
"""


def answer_to(query):
    url = f"http://{ADDRESS}/api/v1/query?" + urllib.parse.urlencode({"query": query.replace("$partition", ".*")})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as reply:
        return [float(series["value"][1]) for series in json.load(reply)["data"]["result"]]


class Dashboard(SlurmTest):
    def test_every_query_has_an_answer(self):
        self.serve("nodes.stale_after_seconds = 600\n")
        busy = {"processors": [{"number": number, "utilization": 0.25} for number in range(8)], "memory_free_bytes": 1 << 30}
        for node in ("small", "big", "gpua", "gpub"):
            self.admin.report(node, inventory={}, sample=busy)
        locals = [sbatch("-wgpua", "--exclusive", "--gres=gpu:1", *more, "--wrap=sleep 600") for more in ((), (), ("--hold",))]
        self.addCleanup(run, "scancel", *locals)
        self.admin.wait(self.outside_job(locals[0]), "Running")
        self.outside_job(locals[2])
        run("promtool", "check", "metrics", input=self.admin.http("GET", "/metrics")[1].decode())

        folder = self.service.folder
        (folder / "scraping.yml").write_text(SCRAPING.format(state=self.service.state, port=self.service.port))
        options = (f"--config.file={folder}/scraping.yml", f"--storage.tsdb.path={folder}/data")
        self.background("prometheus", *options, f"--web.listen-address={ADDRESS}", stderr=subprocess.DEVNULL)

        def has_scraped():
            try:
                return answer_to("besd_partition_jobs")
            except OSError:
                return False

        until(has_scraped, "the first scrape", pause=0.2)
        for panel in json.loads((ROOT / "packaging/grafana.json").read_text())["panels"]:
            for target in panel["targets"]:
                self.assertTrue(answer_to(target["expr"]), target["expr"])
        self.assertEqual(answer_to('besd_partition_jobs{partition="main"}'), [1, 1])
        self.assertEqual(answer_to('besd_partition_processors{partition="main",status="allocated"}'), [16])
        self.assertEqual(answer_to('besd_partition_gpus{partition="main",status="allocated"}'), [4])
        self.assertEqual(answer_to('besd_jobs{state="waiting"}'), [1])
