"""Totals by several keys and over a calendar, in every form. The jobs are written straight into the store."""
import csv
import json
import os
import sqlite3
import time
from contextlib import closing
from datetime import datetime

from support.browser import HOSTILE, Browser
from support.service import ME, ServiceTest
from support.soap import Fault, find, stamp, tag, text, until

DAY = 86400
YEAR = time.gmtime().tm_year - 1


class Totals(ServiceTest):
    def store_runs(self, *runs):
        """Each is a project, how many days ago it started, and for how many days it ran on two processors and a GPU."""
        self.service.stop()
        self.midnight = time.time() // DAY * DAY
        with closing(sqlite3.connect(self.service.state / "besd.db")) as store, store:
            for project, ago, days in runs:
                start, length = (self.midnight - ago * DAY) * 1000, days * DAY * 1000
                store.execute(
                    "INSERT INTO activity (owner, account, project, steps, submitted, change, state, phase, cancel_requested,"
                    " started, ended, processors, gpus, wall_time, user_time, processors_measured_for)"
                    " VALUES ('1ann', ?, ?, 4, ?, 1, 2, 5, 0, ?, ?, 2, 1, ?, ?, ?)",
                    (ME, project, start, start, start + length, length, length, length),
                )
        self.service.start()

    def report(self, *options):
        return {row["key"]: row for row in json.loads(self.service.bes("--json", "report", *options).stdout)["rows"]}

    def test_totals_are_split_at_a_boundary_and_outlive_their_jobs(self):
        self.serve("jobs.keep_days = 1")
        self.store_runs(("physics", 12, 4), ("physics", 400, 1), ("forgotten", 800, 1))
        until(lambda: not self.admin.ids(""), "the jobs to expire")
        boundary = stamp(self.midnight - 11 * DAY)
        before, after = (self.report("--by", "project", bound, boundary) for bound in ("--until", "--since"))
        self.assertEqual([list(before), list(after)], [["physics"]] * 2)
        figures = ("jobs", "processorSeconds", "usedProcessorSeconds", "gpuSeconds")
        self.assertEqual([before["physics"][name] for name in figures], [2, 4 * DAY, 2 * DAY, 2 * DAY])
        self.assertEqual([after["physics"][name] for name in figures], [1, 6 * DAY, 3 * DAY, 3 * DAY])
        self.assertNotIn("usedGpuSeconds", after["physics"])
        self.assertEqual([list(self.report("--by", by)) for by in ("user", "owner")], [[ME], ["ann"]])
        self.assertEqual(self.admin.get(f"/api/v1/report?by=project&until={boundary}")["rows"], list(before.values()))
        in_soap = self.admin.call("besd:GetUseReport", tag("besd:By", "project") + tag("besd:Since", boundary))
        self.assertEqual(float(text(in_soap, "besd:Row/@processorSeconds")), 6 * DAY)
        table = self.service.bes("report", "--since", boundary).stdout
        self.assertRegex(table, rf"{ME} +1 +144\.0 +72\.0 +72\.0 +100% +[\d.]+% +72\.0")

    def test_names_stay_text_in_a_spreadsheet(self):
        self.serve()
        self.store_runs(*((name, 2, 1) for name in ("=cmd|' /c calc'!A1", "007", 'a,"b"', "plain")))
        rows = list(csv.DictReader(self.service.bes("report", "--by", "project", "--csv").stdout.splitlines()))
        self.assertEqual([row["project"] for row in rows], ["'007", "'=cmd|' /c calc'!A1", 'a,"b"', "plain"])
        self.assertEqual({(float(row["processorSeconds"]), row["usedGpuSeconds"]) for row in rows}, {(2 * DAY, "")})

    def test_a_bad_question_is_refused_by_name(self):
        self.serve()
        for query, words in {
            "report?by=colour": "user, owner, project",
            "report?since=yesterday": "since",
            "report?since=2026-02-01T00:00:00Z&until=2026-01-01T00:00:00Z": "after until",
            "report?user=ann": "user",
            "activities?wasting=time": "processors",
            "nodes?history=1h&compact": "CompactResources",
        }.items():
            status, body = self.admin.http("GET", "/api/v1/" + query)
            self.assertEqual((status, words in body.decode()), (400, True), body)


class Reports(ServiceTest):
    def setUp(self):
        self.serve('nodes.resources = [{kind = "gpu", model = "t4", count = 2}]\njobs.record_days = 0').connection.close()
        self.service.stop()
        # The first runs over midnight at the end of January in Tokyo, and within January in UTC.
        jobs = [("physics", "main", "", "01-31T14:00", 10), ("physics", "gpu", "t4", "02-10T00:00", 20),
                ("physics", "gpu", "t4", "02-11T00:00", 90), (HOSTILE, "main", "", "02-12T00:00", 5)]
        with closing(sqlite3.connect(self.service.state / "besd.db")) as store, store:
            for number, (project, partition, gpu, start, wait) in enumerate(jobs):
                started = int(datetime.fromisoformat(f"{YEAR}-{start}+00:00").timestamp()) * 1000
                store.execute(
                    "INSERT INTO activity (owner, account, name, project, in_partition, qos, gpu_model, gpus, submitted, started,"
                    " ended, steps, change, state, phase, cancel_requested, processors, memory, wall_time, user_time,"
                    " processors_measured_for, peak_memory, memory_measured_for)"
                    " VALUES ('1ann', ?, ?, ?, ?, 'normal', ?, ?, ?, ?, ?, 4, 1, 2, 5, 0, 4, 1000,"
                    " 7200e3, 7200e3, 7200e3, 100, 7200e3)",
                    (ME, f"job{number}", project, partition, gpu, len(gpu) // 2,
                     started - wait * 1000, started, started + 7200_000),
                )
        self.service.start()

    def report(self, *options, zone="UTC"):
        return json.loads(self.service.bes("--json", "report", *options, env={**os.environ, "TZ": zone}).stdout)

    def test_several_keys_give_the_same_rows_everywhere(self):
        until = f"{YEAR}-03-01T00:00:00Z"
        report = self.report("--by", "project,partition", "--by", "QOS,gpu", "--until", until)
        first = report["rows"][0]
        self.assertEqual(first["keys"], {"project": "physics", "partition": "gpu", "qos": "normal", "gpu": "t4"})
        figures = "jobs processorSeconds unusedProcessorSeconds gpuSeconds unusedMemoryByteSeconds"
        figures += " medianWaitSeconds p90WaitSeconds"
        self.assertEqual([first[name] for name in figures.split()], [2, 57600, 43200, 14400, 900 * 14400, 55, 90])
        self.assertEqual((len(report["rows"]), report["total"]["jobs"], report["total"]["medianWaitSeconds"]), (3, 4, 15))
        self.assertEqual((report["since"], "gaps" in report), (f"{YEAR}-01-31T14:00:00Z", False))
        self.assertEqual(self.admin.get(f"/api/v1/report?by=project,partition,qos,gpu&until={until}"), report)
        in_soap = self.admin.call("besd:GetUseReport", tag("besd:By", "project,gpu") + tag("besd:Until", until))
        self.assertEqual(find(in_soap, "besd:Row[1]/besd:Key/text()"), ["physics", "t4"])
        lines = self.service.bes("report", "--by", "gpu,partition", "--per", "day", "--csv").stdout.splitlines()
        second = list(csv.DictReader(lines))[1]
        self.assertEqual((second["gpu"], second["partition"], float(second["medianWaitSeconds"])), ("t4", "gpu", 20))

    def test_the_share_of_capacity_is_of_the_rows_own_period(self):
        row, = self.report("--by", "gpu", "--per", "day", "--since", f"{YEAR}-02-10", "--until", f"{YEAR}-02-11")["rows"]
        node, = self.admin.nodes().values()
        self.assertAlmostEqual(row["capacityShare"], 4 * 2 / (24 * node["status"]["processorsConfigured"]))
        self.assertAlmostEqual(row["gpuCapacityShare"], 2 / 48)

    def test_months_begin_on_the_callers_clock(self):
        def hours(zone):
            return {row["period"]: row["processorSeconds"] / 3600 for row in self.report("--per", "month", zone=zone)["rows"]}

        self.assertEqual(hours("UTC"), {f"{YEAR}-01": 8, f"{YEAR}-02": 24})
        self.assertEqual(hours("JST-9"), {f"{YEAR}-01": 4, f"{YEAR}-02": 28})
        self.assertEqual(self.admin.get("/api/v1/report?per=month&zone=%2B09:00")["rows"][0]["processorSeconds"], 4 * 3600)

    def test_a_report_takes_the_filters_of_a_list_and_refuses_the_rest(self):
        for options in (("--partition", "gpu"), ("--name", "job[12]*"), ("--ids", "2-3"), ("--project", "physics", "--ids=2-"),
                        ("--owner", "ann", "--state", "finished", "--qos", "normal", "--search", "job", "-p", "gpu,none")):
            with self.subTest(options):
                self.assertEqual(self.report(*options)["total"]["gpuSeconds"], 14400)
                self.assertEqual(self.report(*options)["total"]["jobs"], 2)
        self.assertEqual(self.report("--mine")["rows"], [])
        self.assertEqual(self.admin.get("/api/v1/report?inPartition=main")["total"]["jobs"], 2)
        for query in ("limit=1", "sort=name", "by=colour", "per=year", "zone=Berlin", "partition=main"):
            self.assertEqual(self.admin.http("GET", "/api/v1/report?" + query)[0], 400, query)
        with self.assertRaisesRegex(Fault, "only the terms that select jobs"):
            self.admin.call("besd:GetUseReport", tag("af:AdvancedFilter", "<af:NodeStatus/>"))

    def test_a_period_from_before_the_totals_is_a_gap(self):
        gap, = self.report("--since", f"{YEAR - 5}-01-01")["gaps"]
        self.assertEqual(gap["since"], f"{YEAR - 5}-01-01T00:00:00Z")
        self.assertIn("use.totals_keep_days", self.service.bes("report", "--since", f"{YEAR - 5}-01-01").stderr)

    def test_the_page_stands_alone_and_names_stay_text(self):
        page = self.service.folder / "report.html"
        options = ("report", "--by", "project", "--per", "week", "--until", f"{YEAR}-03-01T00:00:00Z", "--html")
        self.service.bes(*options, page)
        self.assertEqual(page.read_text(), self.service.bes(*options).stdout)
        self.assertNotRegex(page.read_text(), r"<script|<link|<img|https?:|url\(")
        browser = Browser(self.service)
        self.addCleanup(browser.quit)
        browser.get(page.as_uri())
        self.assertEqual(browser.title, "Use of the cluster, by project")
        self.assertIn(HOSTILE, browser.text_in("tbody"))
        widths = browser.value_of("[...document.querySelector('svg').querySelectorAll('rect')].map(bar => bar.getBBox().width)")
        self.assertEqual([round(width / widths[2]) for width in widths], [3, 9, 1, 3])
