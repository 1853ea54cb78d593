"""Every operation and route, against every role."""
from support.service import ServiceTest
from support.soap import Fault, find, job, tag, text

USERS = {"other", "owner", "administrator"}
OWNER = {"owner", "administrator"}
ADMINISTRATOR = {"administrator"}
EVERYONE = USERS | {"nobody", "node"}


def route(method, path, body=None):
    def visit(client, id):
        status = client.http(method, path, body)[0]
        if status in (401, 403):
            raise PermissionError
        assert status in (200, 204, 404), status

    return visit


TABLE = {
    "CreateActivity": (USERS, lambda client, id: client.submit(job("true"))),
    "GetActivityStatuses": (USERS, lambda client, id: client.status(id)),
    "GetFactoryAttributesDocument": (USERS, lambda client, id: client.filter()),
    "WhoAmI": (USERS, lambda client, id: client.call("besd:WhoAmI")),
    "GetActivityDocuments": (OWNER, lambda client, id: client.one("bes:GetActivityDocuments", id)),
    "ReadActivityFile": (OWNER, lambda client, id: client.read(id)),
    "WriteActivityFile": (OWNER, lambda client, id: client.upload(id, "f", b"x", last=False)),
    "HoldActivities": (OWNER, lambda client, id: client.one("besd:HoldActivities", id)),
    "ReleaseActivities": (OWNER, lambda client, id: client.one("besd:ReleaseActivities", id)),
    "hold": (OWNER, route("PUT", "/api/v1/activities/1/hold")),
    "release": (OWNER, route("DELETE", "/api/v1/activities/1/hold")),
    "list files": (OWNER, route("GET", "/api/v1/activities/1/files")),
    "get a file": (OWNER, route("GET", "/api/v1/activities/1/files/f")),
    "put a file": (OWNER, route("PUT", "/api/v1/activities/1/files/g", "x")),
    "TerminateActivities": (OWNER, lambda client, id: client.terminate(id)),
    "GetUsageRecords": (OWNER, lambda client, id: client.one("besd:GetUsageRecords", id)),
    "GetActivityUse": (OWNER, lambda client, id: client.one("besd:GetActivityUse", id)),
    "usage": (OWNER, route("GET", "/api/v1/activities/1/usage")),
    "GetUseReport": (USERS, lambda client, id: client.call("besd:GetUseReport")),
    "report of totals": (USERS, route("GET", "/api/v1/report")),
    "StopAcceptingNewActivities": (ADMINISTRATOR, lambda client, id: client.call("mgmt:StopAcceptingNewActivities")),
    "StartAcceptingNewActivities": (ADMINISTRATOR, lambda client, id: client.call("mgmt:StartAcceptingNewActivities")),
    "report for itself": ({"node", "administrator"}, route("PUT", "/api/v1/nodes/n1", '{"inventory": {}}')),
    "report for another": (ADMINISTRATOR, route("PUT", "/api/v1/nodes/n2", '{"inventory": {}}')),
    "retire": (ADMINISTRATOR, route("DELETE", "/api/v1/nodes/n1")),
    **{path: (USERS, route("GET", path)) for path in ("/", "/page.css", "/metrics", "/api/v1/nodes", "/api/v1/activities")},
    **{path: (EVERYONE, route("GET", path)) for path in ("/healthz", "/bes?wsdl", "/xsd/hpcp-af.xsd")},
}


class Access(ServiceTest):
    def test_the_table(self):
        self.serve()
        clients = {
            "nobody": self.service.client(),
            "other": self.service.user("other"),
            "owner": self.service.holder("owner"),
            "node": self.service.holder("n1", "--node"),
            "administrator": self.admin,
        }
        id = clients["owner"].submit(job("true"), tag("besd:AwaitFile", "f") + tag("besd:AwaitFile", "g"))
        for name, (expected, attempt) in TABLE.items():
            allowed = set()
            for role, client in clients.items():
                try:
                    attempt(client, id)
                    allowed.add(role)
                except Fault as fault:
                    self.assertEqual(fault.kind, "NotAuthorizedFault", (name, role, fault))
                except PermissionError:
                    pass
            self.assertEqual(allowed, expected, name)

    def test_private_listing_covers_counts_and_nodes(self):
        self.serve('access.listing = "own"')
        ann, bob = self.service.user("ann"), self.service.user("bob")
        id = ann.submit(job("sleep", "600"))
        ann.wait(id, "Running")
        for client, seen in ((self.admin, 1), (ann, 1), (bob, 0)):
            reply = client.filter(tag("af:Owner", "ann") + "<af:NodeStatus/>")
            counts = [text(reply, "bes:TotalNumberOfActivities"), text(reply, "besd:MatchedActivities")]
            self.assertEqual((counts, len(find(reply, ".//af:Activity"))), ([str(seen)] * 2, seen))
            self.assertIn(b'besd_activities{state="Running"} %d' % seen, client.http("GET", "/metrics")[1])
        self.assertFault("NotAuthorized", "someone else's", bob.status, id)

    def test_no_web_page_can_use_a_browsers_certificate(self):
        self.serve()
        message = self.admin.envelope("mgmt:StopAcceptingNewActivities")
        self.assertEqual(self.admin.http("POST", "/bes", message, {"Content-Type": "text/plain"})[0], 415)
        headers = {"Content-Type": "text/xml", "Origin": "https://elsewhere.example"}
        self.assertEqual(self.admin.http("POST", "/bes", message, headers)[0], 403)
        self.assertTrue(self.admin.get("/api/v1/activities")["accepting"])
