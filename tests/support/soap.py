"""A plain client. Every reply is checked against our schemas, and the standards' own if they are at hand."""
import base64
import http.client
import json
import os
import ssl
import time
from datetime import datetime, timezone
from pathlib import Path
from xml.sax.saxutils import escape

from lxml import etree

from .openapi import check_reply

ROOT = Path(__file__).resolve().parents[2]
REFERENCE = Path(os.environ["BESD_REFERENCE"]) if os.environ.get("BESD_REFERENCE") else None
NS = {
    "s": "http://schemas.xmlsoap.org/soap/envelope/",
    "bes": "http://schemas.ggf.org/bes/2006/08/bes-factory",
    "mgmt": "http://schemas.ggf.org/bes/2006/08/bes-management",
    "wsa": "http://www.w3.org/2005/08/addressing",
    "wsse": "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-wssecurity-secext-1.0.xsd",
    "jsdl": "http://schemas.ggf.org/jsdl/2005/11/jsdl",
    "posix": "http://schemas.ggf.org/jsdl/2005/11/jsdl-posix",
    "hpcpa": "http://schemas.ggf.org/jsdl/2006/07/jsdl-hpcpa",
    "spmd": "http://schemas.ogf.org/jsdl/2007/02/jsdl-spmd",
    "bp": "http://schemas.ogf.org/hpcp/2007/01/bp",
    "fs": "http://schemas.ogf.org/hpcp/2007/01/fs",
    "af": "urn:besd:hpcp-af:1",
    "besd": "urn:besd:ext:1",
}
XMLNS = " ".join(f'xmlns:{prefix}="{uri}"' for prefix, uri in NS.items())
ENDED = ("Finished", "Failed", "Cancelled")


def load_schemas():
    imports = "".join(
        f'<import namespace="{etree.parse(str(file)).getroot().get("targetNamespace")}" schemaLocation="{file.as_uri()}"/>'
        for file in sorted((ROOT / "xsd").glob("*.xsd"))
    )
    ours = etree.XMLSchema(etree.XML(f'<schema xmlns="http://www.w3.org/2001/XMLSchema">{imports}</schema>'))
    return [ours] + ([etree.XMLSchema(file=str(REFERENCE / "schemas/all.xsd"))] if REFERENCE else [])


SCHEMAS = load_schemas()


def until(condition, what="the condition", seconds=60, pause=0.02):
    """Gives the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"timed out waiting for {what}")
        time.sleep(pause)
    return value


def stamp(seconds):
    return datetime.fromtimestamp(seconds, timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")


def find(element, path):
    return element.xpath(path, namespaces=NS)


def text(element, path):
    return find(element, f"string({path})")


def tag(name, content="", /, **attributes):
    return f"<{name}" + "".join(f' {key}="{value}"' for key, value in attributes.items()) + f">{content}</{name}>"


def exactly(name, value):
    return tag(f"jsdl:{name}", tag("jsdl:Exact", value))


def job(*command, name="", project="", application="", resources="", rest=""):
    arguments = "".join(tag("posix:Argument", escape(word, {"\r": "&#13;"})) for word in command[1:])
    program = tag("posix:POSIXApplication", tag("posix:Executable", command[0]) + arguments + application) if command else ""
    identification = tag("jsdl:JobName", escape(name)) + tag("jsdl:JobProject", project)
    parts = tag("jsdl:JobIdentification", identification) + tag("jsdl:Application", program)
    return tag("jsdl:JobDefinition", tag("jsdl:JobDescription", parts + tag("jsdl:Resources", resources) + rest))


def shell(script, **options):
    return job("/bin/sh", "-c", script, **options)


def references(*ids, prefix="bes"):
    address = tag("wsa:Address", "https://localhost/bes")
    parameters = (tag("wsa:ReferenceParameters", tag("besd:ActivityId", id)) for id in ids)
    return "".join(tag(f"{prefix}:ActivityIdentifier", address + one) for one in parameters)


class Fault(Exception):
    def __init__(self, element):
        self.element = element
        self.kind = find(element, "local-name(detail/*)")
        super().__init__(f"{self.kind}: {text(element, 'faultstring')}")


class Client:
    def __init__(self, port, ca, cert=None, key=None, login=None, token=None):
        self.port, self.login, self.token = port, login, token
        self.context = ssl.create_default_context(cafile=ca)
        if cert:
            self.context.load_cert_chain(cert, key)
        self.connection = http.client.HTTPSConnection("127.0.0.1", port, context=self.context, timeout=90)

    def http(self, method, path, body=None, headers=None):
        headers = dict(headers or {})
        if self.login and not path.startswith("/bes"):
            headers["Authorization"] = "Basic " + base64.b64encode(":".join(self.login).encode()).decode()
        if self.token:
            headers["Authorization"] = "Bearer " + self.token
        try:
            self.connection.request(method, path, body, headers)
            self.response = self.connection.getresponse()
            status, content = self.response.status, self.response.read()
        except Exception:
            self.connection.close()
            raise
        if path.startswith("/api/v1/"):
            check_reply(method, path, status, self.response.getheader("Content-Type"), content)
        return status, content

    def api(self, method, path, fields=None, headers=None):
        """The status and the JSON of a route under /api/v1."""
        body = None if fields is None else json.dumps(fields)
        status, content = self.http(method, "/api/v1/" + path, body, {"Content-Type": "application/json", **(headers or {})})
        return status, json.loads(content)

    def get(self, path):
        status, body = self.http("GET", path)
        assert status == 200, (status, body)
        return json.loads(body)

    def report(self, node, **report):
        return self.http("PUT", f"/api/v1/nodes/{node}", json.dumps(report))

    def envelope(self, operation, content="", header=""):
        if self.login:
            token = tag("wsse:Username", self.login[0]) + tag("wsse:Password", escape(self.login[1]))
            header += tag("wsse:Security", tag("wsse:UsernameToken", token))
        return f"<s:Envelope {XMLNS}>{tag('s:Header', header)}{tag('s:Body', tag(operation, content))}</s:Envelope>".encode()

    def post(self, message, path="/bes", headers=None):
        status, body = self.http("POST", path, message, {"Content-Type": "text/xml", **(headers or {})})
        assert body.startswith(b"<"), (status, body)
        envelope = etree.fromstring(body, etree.XMLParser(huge_tree=True))
        for schema in SCHEMAS if "legacy" not in path else []:
            schema.assertValid(envelope)
        reply = find(envelope, "s:Body/*")[0]
        if status != 200:
            assert status == 500
            raise Fault(reply)
        return reply

    def call(self, operation, content="", header="", path="/bes"):
        return self.post(self.envelope(operation, content, header), path)

    def submit(self, definition, beside=""):
        reply = self.call("bes:CreateActivity", tag("bes:ActivityDocument", definition + beside))
        return int(text(reply, ".//besd:ActivityId"))

    def each(self, operation, *ids):
        """The answers of a vector operation."""
        return find(self.call(operation, references(*ids, prefix=operation.split(":")[0])), "*[local-name()='Response']")

    def one(self, operation, id):
        answer = self.each(operation, id)[0]
        for fault in find(answer, "*[local-name()='Fault']"):
            raise Fault(fault)
        return answer

    def status(self, id):
        """State, exit code and reason."""
        status = find(self.one("bes:GetActivityStatuses", id), "bes:ActivityStatus")[0]
        return status.get("state"), text(status, "besd:ExitCode"), text(status, "besd:Reason/@code")

    def reason(self, id):
        return text(self.one("bes:GetActivityStatuses", id), ".//besd:Reason")

    def wait(self, id, *states):
        until(lambda: self.status(id)[0] in states + ENDED, f"job {id}")
        return self.status(id)

    def terminate(self, id):
        return text(self.one("bes:TerminateActivities", id), "bes:Terminated")

    def read(self, id, stream="stdout", name=None, more=""):
        which = tag("besd:Name", name) if name else tag("besd:Stream", stream)
        reply = self.call("besd:ReadActivityFile", references(id, prefix="besd") + which + more)
        return base64.b64decode(text(reply, "besd:Data"))

    def upload(self, id, name, data, offset=0, last=True):
        piece = tag("besd:Offset", offset) + tag("besd:Data", base64.b64encode(data).decode())
        content = references(id, prefix="besd") + tag("besd:Name", name) + piece + tag("besd:Last", str(last).lower())
        return self.call("besd:WriteActivityFile", content)

    def output(self, definition):
        id = self.submit(definition)
        assert self.wait(id)[0] == "Finished", (self.reason(id), self.read(id, "stderr"))
        return self.read(id)

    def filter(self, terms="", beside=""):
        return self.call("bes:GetFactoryAttributesDocument", beside + tag("af:AdvancedFilter", terms))[0]

    def ids(self, terms):
        return [int(id) for id in find(self.filter(terms), "bes:ActivityReference//besd:ActivityId/text()")]

    def summary(self, id):
        return self.get(f"/api/v1/activities?ids={id}")["activities"][0]

    def nodes(self, query=""):
        return {node["name"]: node for node in self.get("/api/v1/nodes?" + query)["nodes"]}
