"""The OpenAPI document, and the clients that are made from it or from the docs. support/openapi.py checks replies."""
import json
import os
import re
from pathlib import Path

import jsonschema
import yaml

from support.openapi import check_reply
from support.service import ServiceTest, run
from support.soap import ROOT

SPECIFICATION = Path("/usr/share/openapi-specification/schemas/v3.0")


class OpenApi(ServiceTest):
    def setUp(self):
        self.serve()
        token = self.service.bes("token", "create").stdout.strip()
        self.environment = {**os.environ, "BES_TOKEN": token, "BES_URL": f"https://127.0.0.1:{self.service.port}"}

    def test_the_document_is_valid_and_the_docs_name_each_route_and_code(self):
        document = self.service.client().get("/api/v1/openapi.json")
        jsonschema.validate(document, yaml.safe_load((SPECIFICATION / "schema.yaml").read_text()))
        page = (ROOT / "docs/api.md").read_text()
        for path in document["paths"]:
            self.assertIn(path.removeprefix("/api/v1").replace("{id}", "ID").split("{")[0], page)
        schemas = document["components"]["schemas"]
        for name in [*schemas["Error"]["properties"]["code"]["x-extensible-enum"], *schemas["Job"]["properties"]]:
            self.assertIn(f"`{name}`", page)

    def test_each_parameter_of_a_listing_takes_a_value_of_its_type(self):
        paths = self.admin.get("/api/v1/openapi.json")["paths"]
        types = {}
        for path in ("/api/v1/activities", "/api/v1/nodes"):
            for parameter in paths[path]["get"]["parameters"]:
                name, kind = parameter["name"], parameter["schema"].get("type")
                types[name] = kind
                for value in {"integer": ["1"], "number": ["0.5"], "boolean": ["true", "false"]}.get(kind, []):
                    status, body = self.admin.http("GET", f"{path}?{name}={value}")
                    self.assertTrue(status == 200 or f"'{value}'" not in body.decode(), (name, body))
        wanted = {"limit": "integer", "wait": "integer", "newestFirst": "boolean", "perProcessor": "boolean"}
        self.assertLessEqual(wanted.items(), types.items())

    def test_the_check_of_replies_can_fail(self):
        for status, body in [(200, {"id": 1, "state": "Running", "extra": 1}), (200, {"id": "1", "state": "Running"}), (404, {})]:
            with self.assertRaises(jsonschema.ValidationError):
                check_reply("GET", "/api/v1/activities/1", status, "application/json", json.dumps(body))
        self.assertRaises(AssertionError, check_reply, "GET", "/api/v1/activities/1", 201, "application/json", "{}")

    def test_a_generated_client_sees_a_job_through(self):
        if not (SPECIFICATION / "schema.json").exists():
            self.skipTest("this system lacks OpenAPI's schema in JSON, which Perl's client would then fetch from the network")
        result = run("perl", ROOT / "docs/examples/openapi.pl", self.service.state / "ca.crt", env=self.environment)
        self.assertEqual(result.stdout, "Finished: HELLO\n")

    def test_the_opening_of_the_docs_as_written(self):
        commands = re.search(r"(?s)```sh\n(.*?)```", (ROOT / "docs/api.md").read_text())[1]
        (self.service.folder / "ca.crt").write_text((self.service.state / "ca.crt").read_text())
        result = run("bash", "-euc", commands, env=self.environment, cwd=self.service.folder)
        self.assertEqual(result.stdout, "Finished\nhello\n")
        self.assertEqual((self.service.folder / "result").read_text(), "42\n")
