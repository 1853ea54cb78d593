"""The plain client's work with jobs, done in JSON. With BESD_VARIANT=json, the contract's tests use this one."""
import json

from lxml import etree

from .soap import XMLNS, Client, Fault, find

FAULTS = {
    "invalid": "InvalidRequestMessage",
    "key-conflict": "InvalidRequestMessage",
    "unsupported": "UnsupportedFeature",
    "unauthenticated": "NotAuthorized",
    "forbidden": "NotAuthorized",
    "not-found": "UnknownActivityIdentifier",
    "unknown-activity": "UnknownActivityIdentifier",
    "wrong-state": "CantApplyOperationToCurrentState",
    "over-limit": "NotAcceptingNewActivities",
    "not-accepting": "NotAcceptingNewActivities",
}


class JsonError(Fault):
    def __init__(self, error):
        self.element, self.kind = None, FAULTS.get(error["code"], "") + "Fault"
        Exception.__init__(self, error["error"])


class JsonClient(Client):
    def ask(self, method, path, fields=None, headers=None):
        status, answer = self.api(method, "activities" + path, fields, headers)
        if status >= 400:
            raise JsonError(answer)
        return answer

    def submit(self, definition, beside=""):
        parts = etree.fromstring(f"<all {XMLNS}>{definition}{beside}</all>")
        fields = {"jsdl": etree.tostring(parts[0], encoding="unicode"), "in": find(parts, "besd:AwaitFile/text()")}
        headers = {"Idempotency-Key": key for key in find(parts, "besd:SubmitKey/text()")}
        assert len(parts) == 1 + len(fields["in"]) + len(headers), beside
        return self.ask("POST", "", fields, headers)["id"]

    def status(self, id):
        activity = self.ask("GET", f"/{id}")
        return activity["state"], str(activity.get("exitCode", "")), activity.get("reason", "")

    def reason(self, id):
        return self.ask("GET", f"/{id}").get("reasonText", "")

    def terminate(self, id):
        return str(self.ask("POST", f"/{id}/cancel")["state"] == "Cancelled").lower()

    def read(self, id, stream="stdout", name=None, more=""):
        # SOAP has no fault of its own for a missing file, so files are left to the tests of their route.
        if name or more or stream not in ("stdout", "stderr"):
            return super().read(id, stream, name, more)
        status, body = self.http("GET", f"/api/v1/activities/{id}/{stream}")
        if status != 200:
            raise JsonError(json.loads(body))
        return body
