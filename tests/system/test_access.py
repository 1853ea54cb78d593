"""Every operation and route, against every role."""
from support.service import ME, ServiceTest
from support.soap import Fault, find, job, references, tag, text

USERS = {"other", "owner", "administrator"}
OWNER = {"owner", "administrator"}
ADMINISTRATOR = {"administrator"}
EVERYONE = USERS | {"nobody", "node"}


def route(method, path, body=None):
    def visit(client, id):
        status = client.http(method, path, body, {"Content-Type": "application/json"})[0]
        if status in (401, 403):
            raise PermissionError
        assert status in (200, 201, 204, 404, 409), status

    return visit


def update(client, id):
    answer = client.call("besd:UpdateActivities", references(id, prefix="besd") + tag("besd:Changes", name="new"))
    for fault in find(answer, "besd:Response/besd:Fault"):
        raise Fault(fault)


def unless_in_wrong_state(operation):
    def attempt(client, id):
        try:
            client.one(operation, id)
        except Fault as fault:
            if fault.kind != "CantApplyOperationToCurrentStateFault":
                raise

    return attempt


TABLE = {
    "CreateActivity": (USERS, lambda client, id: client.submit(job("true"))),
    "GetActivityStatuses": (USERS, lambda client, id: client.status(id)),
    "GetFactoryAttributesDocument": (USERS, lambda client, id: client.filter()),
    "WhoAmI": (USERS, lambda client, id: client.call("besd:WhoAmI")),
    "GetActivityDocuments": (OWNER, lambda client, id: client.one("bes:GetActivityDocuments", id)),
    "ReadActivityFile": (OWNER, lambda client, id: client.read(id)),
    **{
        name: (OWNER, lambda client, id, name=name: client.call("besd:" + name, references(id, prefix="besd")))
        for name in ("ReadActivityFiles", "FollowActivityOutput")
    },
    "read files whole": (OWNER, route("POST", "/api/v1/activities/1/contents", '{"names": ["f"]}')),
    "WriteActivityFile": (OWNER, lambda client, id: client.upload(id, "f", b"x", last=False)),
    "HoldActivities": (OWNER, lambda client, id: client.one("besd:HoldActivities", id)),
    "ReleaseActivities": (OWNER, lambda client, id: client.one("besd:ReleaseActivities", id)),
    **{name: (OWNER, route("POST", f"/api/v1/activities/1/{name}")) for name in ("hold", "release")},
    "UpdateActivities": (OWNER, lambda client, id: update(client, id)),
    "update": (OWNER, route("POST", "/api/v1/activities/1/update", '{"name": "new"}')),
    **{name: (OWNER, route("GET", f"/api/v1/activities/1/{name}")) for name in ("stdout", "stderr", "output", "document")},
    "submit": (USERS, route("POST", "/api/v1/activities", '{"command": ["true"]}')),
    "list files": (OWNER, route("GET", "/api/v1/activities/1/files")),
    "get a file": (OWNER, route("GET", "/api/v1/activities/1/files/f")),
    "put a file": (OWNER, route("PUT", "/api/v1/activities/1/files/g", "x")),
    "PreviewActivity": (USERS, lambda client, id: client.call("besd:PreviewActivity", tag("bes:ActivityDocument", job("true")))),
    "preview": (USERS, route("POST", "/api/v1/preview", '{"command": ["true"]}')),
    "ExportActivities": (OWNER, unless_in_wrong_state("besd:ExportActivities")),
    "ConfirmActivities": (OWNER, lambda client, id: client.one("besd:ConfirmActivities", id)),
    **{name: (OWNER, route("POST", f"/api/v1/activities/1/{name}")) for name in ("export", "confirm", "withdraw")},
    "WithdrawActivities": (OWNER, lambda client, id: client.one("besd:WithdrawActivities", id)),
    "TerminateActivities": (OWNER, lambda client, id: client.terminate(id)),
    **{name: (OWNER, route("POST", f"/api/v1/activities/1/{name}")) for name in ("cancel", "rerun", "preview-rerun")},
    "RemoveActivityFiles": (OWNER, lambda client, id: client.one("besd:RemoveActivityFiles", id)),
    "remove files": (OWNER, route("DELETE", "/api/v1/activities/1/files")),
    "ListData": (USERS, lambda client, id: client.call("besd:ListData")),
    "RemoveData": (USERS, lambda client, id: client.call("besd:RemoveData", tag("besd:Id", "cache"))),
    "remove data": (USERS, route("DELETE", "/api/v1/data/cache")),
    "CreateToken": (USERS, lambda client, id: client.call("besd:CreateToken")),
    "ListTokens": (USERS, lambda client, id: client.call("besd:ListTokens")),
    "make a token": (USERS, route("POST", "/api/v1/tokens")),
    "revoke a token": (USERS, route("DELETE", "/api/v1/tokens/none")),
    "ListSignIns": (USERS, lambda client, id: client.call("besd:ListSignIns")),
    "revoke a sign-in": (USERS, route("DELETE", "/api/v1/sign-ins/none")),
    "CreatePageLink": (USERS, lambda client, id: client.call("besd:CreatePageLink")),
    "make a link": (USERS, route("POST", "/api/v1/page-links")),
    **{path: (EVERYONE, route("GET", path)) for path in ("/", "/page.css", "/chart.min.js", "/api/v1/sign-on")},
    "renew": ({"node"}, route("POST", "/api/v1/certificate/renew")),
    **{name: (ADMINISTRATOR, route("POST", f"/api/v1/admin/{name}")) for name in ("stop", "start")},
    **{name: (USERS, route("GET", f"/api/v1/{name}")) for name in ("activities/1", "whoami", "tokens", "data", "sign-ins")},
    "GetUsageRecords": (OWNER, lambda client, id: client.one("besd:GetUsageRecords", id)),
    "GetActivityUse": (OWNER, lambda client, id: client.one("besd:GetActivityUse", id)),
    "usage": (OWNER, route("GET", "/api/v1/activities/1/usage")),
    "GetUseReport": (USERS, lambda client, id: client.call("besd:GetUseReport")),
    "report of totals": (USERS, route("GET", "/api/v1/report")),
    "StopAcceptingNewActivities": (ADMINISTRATOR, lambda client, id: client.call("mgmt:StopAcceptingNewActivities")),
    "StartAcceptingNewActivities": (ADMINISTRATOR, lambda client, id: client.call("mgmt:StartAcceptingNewActivities")),
    "notices": (ADMINISTRATOR, route("GET", "/api/v1/notices")),
    "report for itself": ({"node", "administrator"}, route("PUT", "/api/v1/nodes/n1", '{"inventory": {}}')),
    "report for another": (ADMINISTRATOR, route("PUT", "/api/v1/nodes/n2", '{"inventory": {}}')),
    "retire": (ADMINISTRATOR, route("DELETE", "/api/v1/nodes/n1")),
    **{path: (USERS, route("GET", path)) for path in ("/metrics", "/api/v1/nodes", "/api/v1/activities")},
    **{path: (EVERYONE, route("GET", path)) for path in ("/healthz", "/bes?wsdl", "/xsd/hpcp-af.xsd", "/api/v1/openapi.json")},
}


class Access(ServiceTest):
    def allowed(self, clients, attempt, id):
        allowed = set()
        for role, client in clients.items():
            try:
                attempt(client, id)
                allowed.add(role)
            except Fault as fault:
                self.assertEqual(fault.kind, "NotAuthorizedFault", (role, fault))
            except PermissionError:
                pass
        return allowed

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
            self.assertEqual(self.allowed(clients, attempt, id), expected, name)

    def test_a_token_may_do_what_its_maker_may_and_a_read_only_one_changes_nothing(self):
        self.serve()
        never = {"CreateToken", "make a token"}
        reading = {"WhoAmI", "ListTokens", "ReadActivityFile", "list files", "get a file", "usage", "report of totals"}
        reading |= {"stdout", "stderr", "document", "activities/1", "whoami", "tokens", "CreatePageLink", "make a link"}
        reading |= {"ListSignIns", "sign-ins", "ListData", "data", "ExportActivities", "export"}
        reading |= {"ReadActivityFiles", "read files whole", "FollowActivityOutput", "output", "ListNotices", "notices"}
        reading |= {name for name in TABLE if name.startswith(("Get", "/"))}
        full, read_only = (self.admin.api("POST", "tokens", {"readOnly": flag})[1]["token"] for flag in (False, True))
        clients = {"full": self.service.client(token=full), "read-only": self.service.client(token=read_only)}
        id = self.admin.submit(job("true"), tag("besd:AwaitFile", "f") + tag("besd:AwaitFile", "g"))
        for name, (roles, attempt) in TABLE.items():
            expected = {"full"} if "administrator" in roles and name not in never else set()
            self.assertEqual(self.allowed(clients, attempt, id), expected | ({"read-only"} if name in reading else set()), name)

    def test_with_no_launcher_only_administrators_and_the_services_own_account_submit(self):
        self.serve(shares_account=False)
        for stranger in (self.service.user("bob"), self.service.holder("/CN=" + ME)):
            self.assertFault("NotAuthorized", "accounts.share_account", stranger.submit, job("true"))
            self.assertEqual(stranger.api("POST", "activities", {"command": ["true"]})[0], 403)
        self.assertEqual(self.admin.ids(""), [])
        for trusted in (self.admin, self.service.user("operator", "--admin"), self.service.user(ME)):
            self.assertEqual(trusted.output(job("echo", "ran")), b"ran\n")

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
        self.assertEqual(self.admin.http("POST", "/api/v1/admin/stop", "", {"Origin": "https://elsewhere.example"})[0], 403)
        self.assertEqual(self.admin.http("POST", "/api/v1/admin/stop", "{}", {"Content-Type": "text/plain"})[0], 415)
        self.assertTrue(self.admin.get("/api/v1/activities")["accepting"])
