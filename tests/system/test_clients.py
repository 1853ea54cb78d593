"""Clients that we did not write, the habits of real ones, and real job files."""
import csv
import http.server
import json
import os
import socket
import ssl
import sys
import threading
import unittest

from support.pki import Holder
from support.service import BIN, ServiceTest, run
from support.soap import NS, REFERENCE, ROOT, XMLNS, etree, find, job, references, tag, text


class Toolkits(ServiceTest):
    def example(self, *command, **options):
        self.serve()
        settings = self.service.settings
        return run(*command, settings["endpoint"], settings["ca"], settings["user"], settings["password"], **options).stdout

    def test_zeep(self):
        self.assertRegex(
            self.example(sys.executable, ROOT / "docs/examples/client.py"), r"1 (Pending|Running)\n1 terminated True"
        )
        self.assertEqual(self.admin.status(1)[0], "Cancelled")

    def test_php(self):
        self.assertEqual(self.example("php", ROOT / "docs/examples/client.php"), "1 Finished\nmatched 1\n")

    def test_node_soap(self):
        modules = ROOT / "tests/node/node_modules"
        if not modules.exists():
            self.skipTest("node-soap is not installed; scripts/test installs it")
        said = self.example("node", ROOT / "docs/examples/client.js", env={**os.environ, "NODE_PATH": str(modules)})
        self.assertRegex(said, r"1 (Pending|Running)\n1 terminated true")

    def test_soap_lite(self):
        self.assertRegex(self.example("perl", ROOT / "docs/examples/client.pl"), r"1 (Pending|Running)\n1 terminated (true|1)")

    def test_curl(self):
        self.assertIn("GroupTotalProcessorsAvailable", self.example(ROOT / "docs/examples/client.sh"))

    def test_the_wsdl_is_self_contained(self):
        self.serve()
        wsdl = etree.XML(self.service.client().http("GET", "/bes?WSDL")[1])
        self.assertEqual(wsdl.xpath("//@schemaLocation"), [])
        self.assertEqual(set(wsdl.xpath("//@location")), {self.service.settings["endpoint"]})


class Habits(ServiceTest):
    def setUp(self):
        self.serve()

    def test_the_legacy_route(self):
        created = self.admin.call("bes:CreateActivity", tag("bes:ActivityDocument", job("sleep", "600")), path="/bes/legacy")
        self.assertTrue(text(created, ".//wsa:Address").endswith("/bes/legacy"))
        reply = self.admin.call("bes:TerminateActivities", references(1, 9), path="/bes/legacy")
        self.assertEqual(find(reply, ".//bes:Cancelled/text()"), ["true", "false"])
        self.assertEqual(len(find(reply, ".//detail/bes:InvalidActivityIdentifierFault")), 1)

    def test_security_headers_as_clients_write_them(self):
        self.service.user("ann")
        token = tag("wsse:Username", "ann") + tag("wsse:Password", "secret of ann") + tag("wsse:Nonce", "AAAA")
        timestamp = tag(
            "Timestamp", tag("Created", "2020-01-01T00:00:00Z") + tag("Expires", "2999-01-01T00:00:00Z"), xmlns="urn:wsu"
        )
        signature = '<Signature xmlns="http://www.w3.org/2000/09/xmldsig#"/>'
        for content, owner in ((timestamp + tag("wsse:UsernameToken", token), "ann"), (signature, "/O=besd/CN=admin")):
            header = f'<wsse:Security s:mustUnderstand="1">{content}</wsse:Security>'
            self.assertEqual(
                text(self.admin.call("besd:WhoAmI", header=header, path="/bes?res=default"), "besd:Owner"), owner
            )

    def package(self, envelope, *attachments):
        """As JAX-WS sends a request with MTOM, but with the envelope last, which `start` allows."""
        parts = [(f"part{n}@example", data) for n, data in enumerate(attachments)] + [("root*1@example", envelope)]
        header = b"--uuid:1\r\nContent-Id: <%s>\r\nContent-Transfer-Encoding: binary\r\n\r\n"
        return b"".join(header % name.encode() + data + b"\r\n" for name, data in parts) + b"--uuid:1--"

    def test_mtom(self):
        kind = 'multipart/related; start="<root*1@example>"; type="application/xop+xml"; boundary="uuid:1"'
        headers = {"Content-Type": kind}
        id = self.admin.submit(job("cat", "a"), tag("besd:AwaitFile", "a"))
        include = '<xop:Include xmlns:xop="http://www.w3.org/2004/08/xop/include" href="cid:part0%40example"/>'
        piece = tag("besd:Name", "a") + tag("besd:Offset", 0) + tag("besd:Data", include) + tag("besd:Last", "true")
        envelope = self.admin.envelope("besd:WriteActivityFile", references(id, prefix="besd") + piece)
        data = bytes(range(256)) + b"\r\n--uuid:\r\n\r\n"
        for body, problem in ((self.package(envelope), "no unused part"), (self.package(envelope, data)[:-12], "closing")):
            self.assertFault("InvalidRequestMessage", problem, self.admin.post, body, headers=headers)
        self.admin.post(self.package(envelope, data), headers=headers)
        self.admin.wait(id)
        self.assertEqual(self.admin.read(id), data)

    def test_a_reference_is_ours_only_in_a_namespace_that_could_be(self):
        id = self.admin.submit(job("true"))
        for name, is_ours in (("wsa:ActivityId", True), ("ActivityId", True), ("jsdl:ActivityId", False)):
            reply = self.admin.call("bes:GetActivityStatuses", references(id).replace("besd:ActivityId", name))
            self.assertEqual(bool(find(reply, ".//bes:ActivityStatus")), is_ours, name)

    def test_connection_close_ends_with_close_notify(self):
        self.admin.context.options &= ~ssl.OP_IGNORE_UNEXPECTED_EOF
        plain = socket.create_connection(("127.0.0.1", self.service.port))
        with self.admin.context.wrap_socket(plain, server_hostname="127.0.0.1", suppress_ragged_eofs=False) as connection:
            connection.sendall(b"GET /healthz HTTP/1.1\r\nHost: besd\r\nConnection: close\r\n\r\n")
            self.assertTrue(b"".join(iter(lambda: connection.recv(999), b"")).endswith(b"ok\n"))

    def test_the_id_is_the_first_reference_parameter_and_the_address_is_plain(self):
        reply = self.admin.call("bes:CreateActivity", tag("bes:ActivityDocument", job("true")), path="/bes?a=1&b=2")
        self.assertEqual([reply[0][0].text, reply[0][1][0].text], [self.service.settings["endpoint"], "1"])

    def test_two_application_elements_with_foreign_ones_mixed_in(self):
        profile = tag("hpcpa:HPCProfileApplication", tag("hpcpa:Executable", "echo") + tag("hpcpa:Argument", "once"))
        definition = job("echo", "once").replace(
            "</jsdl:Application>", profile + '<Rerun xmlns="urn:arc"/></jsdl:Application>'
        )
        self.assertEqual(self.admin.output(definition), b"once\n")

    def test_other_encodings(self):
        message = self.admin.envelope("bes:CreateActivity", tag("bes:ActivityDocument", job("true", name="né"))).decode()
        for encoding in ("UTF-16", "ISO-8859-1"):
            reply = self.admin.post(f'<?xml version="1.0" encoding="{encoding}"?>\r\n{message}'.encode(encoding))
            self.assertEqual(self.admin.summary(text(reply, ".//besd:ActivityId"))["name"], "né")


class Validate(ServiceTest):
    def test_findings_have_file_and_line(self):
        file = self.prepare().folder / "job.jsdl"
        out_of_order = tag("posix:Output", "o") + "\n" + tag("posix:Argument", "a")
        definition = job("true", application=out_of_order, rest='\n<Note xmlns="urn:x"/>')
        file.write_text(definition.replace("<jsdl:JobDefinition", f"<jsdl:JobDefinition {XMLNS}", 1))
        self.assertIn(f"{file}:3: ignored: Note", run(BIN / "bes", "validate", file).stderr)
        strict = run(BIN / "bes", "validate", "--strict", file, check=False)
        self.assertEqual((strict.returncode, "schema: " in strict.stderr), (1, True))
        file.write_text(
            run(BIN / "bes", *"submit --print-jsdl --time 1m --mem 1G --gpu t4:1 --cpus 2 -- true a".split()).stdout
        )
        run(BIN / "bes", "validate", "--strict", file)

    @unittest.skipUnless(REFERENCE, "BESD_REFERENCE does not name the folder of real job files")
    def test_real_job_files(self):
        with open(REFERENCE / "jsdl/EXPECTED.tsv") as table:
            rows = list(csv.DictReader(table, delimiter="\t"))
        self.assertGreater(len(rows), 50)
        for row in rows:
            result = run(BIN / "bes", "validate", REFERENCE / "jsdl" / row["file"], check=False)
            self.assertIn(
                result.returncode, {"read": [0], "refuse": [1], "either": [0, 1]}[row["expected"]], (row, result.stderr)
            )
            if row["expected"] == "refuse":
                self.assertIn(row["why"].split()[-1], result.stderr)


class Conformance(ServiceTest):
    """The suite, through a proxy that spoils one thing in the service's replies."""

    def results(self, old, new, *options):
        upstream = self.admin

        class Spoiler(http.server.BaseHTTPRequestHandler):
            def do_POST(self):
                request = self.rfile.read(int(self.headers["Content-Length"]))
                status, body = upstream.http("POST", "/bes", request, {"Content-Type": "text/xml"})
                self.send_response(status)
                self.end_headers()
                self.wfile.write(body.replace(old.encode(), new.encode()))

            def log_message(self, *arguments):
                pass

        authority = Holder(self.service.folder, "CN=Proxy")
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(authority.issue_for_loopback().file)
        with http.server.HTTPServer(("127.0.0.1", 0), Spoiler) as server:
            server.socket = context.wrap_socket(server.socket, server_side=True)
            threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
            config = self.service.client_settings(
                "c.toml", endpoint=f"https://127.0.0.1:{server.server_port}/bes", ca=authority.file
            )
            try:
                return run(BIN / "bes", "--config", config, *options, check=False)
            finally:
                server.shutdown()

    def test_wrong_replies_fail_it(self):
        self.serve()
        for old, new, check, why in [
            ('state="Finished"', 'state="Done"', "create: a job runs and finishes", "breaks the schema"),
            (">true</bes:Terminated>", ">false</bes:Terminated>", "terminate: a job is cancelled", "Terminated is false"),
            (
                "UnknownActivityIdentifierFault",
                "InvalidRequestMessageFault",
                "statuses: each item has its own answer",
                "not Unknown",
            ),
        ]:
            result = self.results(old, new, "--json", "conformance")
            failed = {one["check"]: one["detail"] for one in json.loads(result.stdout)["checks"] if one["result"] == "fail"}
            self.assertEqual(result.returncode, 1)
            self.assertIn(why, failed[check])
            self.assertIn("security: a stranger is refused", failed)  # The proxy lets anyone in.

    def test_what_is_not_advertised_is_skipped(self):
        self.serve()
        report = etree.XML(self.results(f">{NS['af']}<", ">urn:other<", "conformance", "--junit").stdout)
        self.assertEqual(len(report.xpath("testcase[starts-with(@name, 'advanced filter')]/skipped")), 3)

    def test_bes_works_with_a_service_that_is_not_besd(self):
        self.serve()
        other = (f">{NS['besd']}<", ">urn:other<")
        result = self.results(*other, "run", "--", "true")
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertRegex(self.results(*other, "jobs").stdout, r"ref:\S+ +Finished")
        self.assertIn("does not have the Advanced Filter", self.results(*other, "jobs", "--user", "x").stderr)
