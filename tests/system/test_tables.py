"""The tables of terms, fields and metrics are whole: the schemas, both protocols, bes and the docs agree.

The service's own lists are taken from its answers, so whatever is added in one place fails here until it is in all.
"""
import json
import re

from lxml import etree

from support.service import ME, ServiceTest
from support.soap import ROOT, Fault, exactly, find, job, tag, text, until

PAST = "2001-01-01T00:00:00Z"

# For each term: its content in XML, its parameters in a URL, and the options of bes, if a person would type it.
# Each must change the answer.
ACTIVITY_TERMS = {
    "af:UserName": ("x" + ME, f"userName=x{ME}", ["--user", "x" + ME]),
    "af:Owner": ("bob", "owner=bob", ["--owner", "bob"]),
    "af:State": ("Failed", "state=Failed", ["--state", "Failed"]),
    "af:ActivityIdRange": (tag("af:Start", 2), "ids=2-", ["--ids", "2-"]),
    "af:DateTimeRange": (tag("af:End", PAST), f"end={PAST}", ["--until", PAST]),
    "besd:JobName": ("a", "name=a", ["--name", "a"]),
    "besd:JobNamePattern": ("[b-z]", "namePattern=%5Bb-z%5D", ["--name", "[b-z]*"]),
    "besd:InArray": ("1", "array=1", ["--array", "1"]),
    "besd:LatestOf": ("1", "latestOf=1", ["--latest-of", "1"]),
    "besd:UsesData": ("0" * 32, "usesData=" + "0" * 32, ["--uses-data", "0" * 32]),
    "besd:SubmitKey": ("k", "submitKey=k", ["--key", "k"]),
    "besd:LocalId": ("x", "localId=x", ["--local-id", "x"]),
    "besd:NewestFirst": ("", "newestFirst", ["--newest"]),
    "besd:JobProject": ("y", "project=y", ["--project", "y"]),
    "besd:InPartition": ("x", "inPartition=x", ["--partition", "x"]),
    "besd:InQos": ("x", "qos=x", ["--qos", "x"]),
    "besd:OnNode": ("other", "onNode=other", ["--node", "other"]),
    "besd:Limit": ("1", "limit=1", ["--limit", "1"]),
    "besd:After": ("1", "after=1", ["--after", "1"]),
    "besd:ChangedAfter": ("3", "changedAfter=3", None),
    "besd:Wasting": ("any", "wasting=any", ["--wasting"]),
    "besd:Search": ("BO", "search=BO", ["--search", "BO"]),
    "besd:OwnerName": ("BOB", "ownerName=BOB", ["--owner-name", "BOB"]),
    "besd:Started": ("false", "started=false", ["--started", "false"]),
    "besd:Files": ("removed", "files=removed", ["--files", "removed"]),
    "besd:SortBy": ("-name", "sort=-name", ["--sort=-name"]),
}
NODE_TERMS = {
    "af:CompactResources": ("used", "compact=used", ["nodes", "--compact=used"]),
    "besd:NodeName": ("other", "name=other", ["nodes", "other"]),
    "besd:Trait": ("fast", "trait=fast", ["nodes", "--trait", "fast"]),
    "besd:Odd": ("idle-gpu", "odd=idle-gpu", None),
    "besd:Fits": (tag("jsdl:Resources", exactly("TotalCPUCount", 1)), "fits=cpus:1", ["fit", "--cpus", "1"]),
}
# These add to each item, and are tried with the fields and the metrics.
DETAIL_TERMS = {"besd:Summaries", "besd:Requests", "af:NodeStatus"}
# These need a scheduler, and are tried in cluster/test_site.py.
SITE_TERMS = {"besd:Partition", "besd:Partitions", "besd:Why"}
# These are tried in test_history.py.
PAST_TERMS = {"besd:At", "besd:History", "besd:ClusterHistory"}
# This needs an array, and is tried in test_arranging.py.
ARRAY_TERMS = {"besd:FoldArrays"}


def in_schema(file, path):
    return etree.parse(str(ROOT / "xsd" / file)).xpath(path, namespaces={"x": "http://www.w3.org/2001/XMLSchema"})


def doc(name):
    return (ROOT / "docs" / name).read_text()


def local_names(names):
    return {name.split(":")[-1] for name in names}


class Tables(ServiceTest):
    def setUp(self):
        self.serve()
        self.admin.wait(self.admin.submit(job("true", name="a", project="x")))
        bob = self.service.user("bob")
        bob.wait(bob.submit(job("false", name="b", project="y")))
        until(lambda: self.admin.summary(2).get("files"), "the folders to be measured")
        self.admin.report("other", inventory={"processors": 2, "traits": ["fast"]})

    def bes_json(self, *arguments):
        return json.loads(self.service.bes("--json", *arguments).stdout)

    def test_the_service_the_schema_the_docs_and_this_test_have_the_same_terms(self):
        with self.assertRaises(Fault) as caught:
            self.admin.filter("<besd:NoSuchTerm/>")
        served = set(re.findall(r"\b[A-Z]\w+", str(caught.exception).split("the terms are")[1]))
        declared = in_schema("hpcp-af.xsd", "//*[@name='AdvancedFilterType']//x:element/@*[name()='name' or name()='ref']")
        self.assertEqual(served, local_names(declared))
        tried = {*ACTIVITY_TERMS, *NODE_TERMS, *DETAIL_TERMS, *SITE_TERMS, *PAST_TERMS, *ARRAY_TERMS}
        self.assertEqual(served, local_names(tried))
        self.assertEqual(served, set(re.findall(r"(?m)^\| `<[\w-]+:(\w+)", doc("filter.md"))))

    def test_every_parameter_of_a_url_is_in_the_docs(self):
        for route in ("activities", "nodes"):
            error = json.loads(self.admin.http("GET", f"/api/v1/{route}?unknown")[1])["error"]
            for parameter in error.split("the parameters are: ")[1].split(", "):
                self.assertRegex(doc("api.md"), f"`{parameter}[`=]")

    def test_each_activity_term_selects_the_same_everywhere(self):
        for term, (content, query, options) in ACTIVITY_TERMS.items():
            with self.subTest(term):
                ids = self.admin.ids(tag(term, content))
                self.assertNotEqual(ids, [1, 2])
                answers = [self.admin.get("/api/v1/activities?" + query)]
                if options:
                    answers.append(self.bes_json("jobs", *options))
                for answer in answers:
                    self.assertEqual([one["id"] for one in answer["activities"]], ids)

    def test_each_node_term_selects_the_same_everywhere(self):
        for term, (content, query, command) in NODE_TERMS.items():
            with self.subTest(term):
                names = find(self.admin.filter(tag(term, content)), "bes:ContainedResource/bes:ResourceName/text()")
                self.assertLess(len(names), 2)
                answers = [self.admin.get("/api/v1/nodes?" + query)]
                if command:
                    answers.append(self.bes_json(*command))
                for answer in answers:
                    self.assertEqual([one["name"] for one in answer["nodes"]], names)

    def test_each_field_has_one_name_and_one_value_everywhere(self):
        declared = set(in_schema("besd.xsd", "//*[@name='SummaryType']/x:attribute/@name"))
        table = (ROOT / "service/model/activity/activity_fields.h").read_text()
        self.assertEqual(declared, set(re.findall(r"shown\(.*BESD_AS\((\w+)\)", table)))
        for name in declared:
            self.assertRegex(doc("api.md"), f'["`]{name}["`]')

        in_soap = dict(find(self.admin.filter(tag("besd:JobName", "b") + "<besd:Requests/>"), ".//besd:Summary")[0].attrib)
        in_json = self.admin.summary(2)
        self.assertEqual({name: str(value) for name, value in in_json.items()}, {"id": "2", **in_soap})
        self.assertEqual(self.bes_json("jobs", "--name", "b")["activities"], [in_json])

    def test_each_job_option_is_in_the_schema_and_the_docs(self):
        table = (ROOT / "service/formats/options/job_options.cpp").read_text()
        rows = re.findall(r'\{"-[^"]+", "(\w+)", "(\w*)", "[\w-]*", &Job::\w+, (passed)?', table)
        self.assertEqual(len(rows), table.count("&Job::"))
        declared = in_schema("besd.xsd", "/x:schema/x:element/@name")
        for field, element, is_passed_on in rows:
            self.assertIn(f"`{field}`", doc("api.md"))
            if is_passed_on:
                self.assertIn(element, declared)
                self.assertIn(f"`besd:{element}`", doc("jobs.md"))

    def test_each_figure_of_use_is_in_the_docs(self):
        types = "@name='UseFiguresType' or @name='UsePointType' or @name='ReportRowType'"
        names = in_schema("besd.xsd", f"//*[{types}]/x:attribute/@name")
        self.assertIn("processorEfficiency", names)
        for name in names:
            self.assertIn(f"`{name}`", doc("use.md") + doc("reports.md"))

    def test_each_metric_has_one_name_everywhere(self):
        declared = in_schema("hpcp-af.xsd", "//x:element/@name")
        metrics = {name.removeprefix("NodeTotal") for name in declared if name.startswith("NodeTotal")}
        self.assertEqual(metrics, {name.removeprefix("GroupTotal") for name in declared if name.startswith("GroupTotal")})

        # The machine that runs the test measures every one.
        in_soap = self.admin.filter("<af:NodeStatus/>" + tag("besd:Fits", "<jsdl:Resources/>"))
        in_json = self.admin.get("/api/v1/nodes?fits=cpus:1")["nodes"][0]
        in_bes = self.bes_json("nodes", in_json["name"])["nodes"][0]
        for metric in metrics - {"Resource"}:
            with self.subTest(metric):
                self.assertNotEqual(text(in_soap, f"bes:ContainedResource//af:NodeTotal{metric}"), "")
                key = metric[0].lower() + metric[1:]
                self.assertIn(key, in_json["status"])
                self.assertIn(key, in_bes["status"])
                self.assertIn(f"`{metric}`", doc("nodes.md"))
