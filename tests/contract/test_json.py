"""Jobs that are asked for in JSON, on both back ends. The other contract tests also run over JSON, with JSDL."""
import json
import re

from lxml import etree

from support.service import ME, SLURM
from support.soap import exactly, find, job, tag, text, until
from support.staging import staging
from support.work import WorkTest


class JsonTest(WorkTest):
    def post(self, key=None, path="activities", **fields):
        status, receipt = self.admin.api("POST", path, fields, {"Idempotency-Key": key} if key else {})
        self.assertEqual(status, 201, receipt)
        self.assertEqual(self.admin.response.getheader("Location"), f"/api/v1/activities/{receipt['id']}")
        return receipt

    def ended(self, id):
        return self.admin.get(f"/api/v1/activities/{id}?wait=60")

    def stream(self, id, name="stdout", **headers):
        return self.admin.http("GET", f"/api/v1/activities/{id}/{name}", headers=headers)

    def output(self, **fields):
        id = self.post(**fields)["id"]
        self.assertEqual(self.ended(id)["state"], "Finished", self.stream(id, "stderr"))
        return self.stream(id)[1]

    def assertError(self, expected, naming, method, path, fields=None, **headers):
        status, error = self.admin.api(method, path, fields, headers)
        self.assertEqual((status, error.get("code")), expected, error)
        self.assertIn(naming, error["error"])


class Jobs(JsonTest):
    def test_text_arrives_byte_for_byte(self):
        words = ["  two  words ", "", "$(date)'\"`x`\\", "a\r\nb\x1b[0m\x01", "<&>]]>", "naïve 計算"]
        self.assertEqual(self.output(command=["printf", "[%s]", *words]).decode(), "".join(f"[{word}]" for word in words))
        self.assertEqual(self.output(command=["printenv", "A"], env={"A": " x=\x02<y> "}), b" x=\x02<y> \n")
        typed = "line\r\n\0" * 500_000
        self.assertEqual(self.output(command=["cat"], stdin=typed), typed.encode())

    def test_a_script_with_directives_and_arguments(self):
        script = "\ufeff#!/bin/sh\r\n#SBATCH --job-name=inside --time=7\r\necho $1 $SLURM_JOB_NAME\r\necho no >&2; exit 3\r\n"
        id = self.post(script=script, arguments=["one"], time="5m")["id"]
        activity = self.ended(id)
        self.assertEqual([activity[key] for key in ("name", "requestedSeconds", "exitCode")], ["inside", 300, 3])
        self.assertIn(b"one inside\n", self.stream(id)[1])
        self.assertEqual(self.admin.get(f"/api/v1/activities/{id}/usage")["state"], "Failed")

    def test_output_is_followed_by_ranges_while_it_grows(self):
        script, gate = self.gated("printf second; printf oops >&2")
        id = self.post(command=["sh", "-c", "printf first; " + script], hold=True)["id"]
        self.assertEqual(self.stream(id), (200, b""))
        self.assertEqual(self.admin.get(f"/api/v1/activities/{id}?wait=1")["state"], "Pending")
        self.assertNotIn("held", self.admin.api("POST", f"activities/{id}/release")[1])
        until(lambda: self.stream(id) == (200, b"first"))
        self.assertEqual(self.stream(id, Range="bytes=5-")[0], 416)
        self.assertEqual(self.admin.response.getheader("Content-Range"), "bytes */5")
        gate.touch()
        self.ended(id)
        self.assertEqual(self.stream(id, Range="bytes=5-"), (206, b"second"))
        self.assertEqual(self.stream(id, "stderr", Range="bytes=-3"), (206, b"ops"))
        self.assertEqual(self.admin.response.getheader("Content-Disposition"), "attachment")

    def test_inputs_an_array_and_a_job_after_it(self):
        array = self.post(command=["sh", "-c", "sed s/x/$BES_ARRAY_INDEX/ >out"], array="1-2", stdinFile="f", **{"in": "f"})
        self.assertEqual(array["awaited"], ["f"])
        self.assertEqual(self.admin.get(f"/api/v1/activities/{array['id']}/document")["job"]["in"], ["f"])
        self.assertEqual(self.admin.http("PUT", f"/api/v1/activities/{array['id']}/files/f", "x\n")[0], 200)
        self.assertEqual(self.output(command=["sh", "-c", "cat */out"], inFrom=f"{array['id']}:out"), b"1\n2\n")
        self.assertError((409, "wrong-state"), "is an array", "GET", f"activities/{array['id']}/stdout")

    def test_cancel_hold_and_their_conflicts(self):
        id = self.post(command=["sleep", "600"])["id"]
        self.admin.wait(id, "Running")
        self.assertError((409, "wrong-state"), "no longer waits", "POST", f"activities/{id}/hold")
        self.assertError((409, "wrong-state"), "has not ended", "POST", f"activities/{id}/rerun")
        self.assertError((400, "unsupported"), "'signal'", "POST", f"activities/{id}/cancel", {"signal": 9})
        self.assertIn(self.admin.api("POST", f"activities/{id}/cancel")[0], (200, 202))
        self.assertEqual(self.ended(id)["state"], "Cancelled")
        self.assertEqual(self.admin.api("POST", f"activities/{id}/cancel")[0], 200)
        done = self.post(command=["true"])["id"]
        self.assertEqual("scheduler" in self.ended(done), SLURM)
        self.assertError((409, "wrong-state"), "already ended", "POST", f"activities/{done}/cancel")
        for part in ("", "/stdout", "/stderr", "/files", "/usage", "/document"):
            self.assertError((404, "not-found"), "no job 9999", "GET", "activities/9999" + part)
        for part in ("cancel", "hold", "release", "rerun"):
            self.assertError((404, "not-found"), "no job 9999", "POST", "activities/9999/" + part)

    def test_a_rerun_of_the_failed_elements_with_the_same_input(self):
        command = ["sh", "-c", "cat; [ $BES_ARRAY_INDEX != ${BAD:-2} ]"]
        id = self.post(command=command, array="1-3", stdin="typed", env={"BAD": "2"})["id"]
        self.assertEqual(self.ended(id)["arrayFailed"], 1)
        path = f"activities/{id}/rerun"
        again = self.post("again", path, failed=True, env={"BAD": "9"}, name="mended")["id"]
        self.assertEqual(self.post("again", path, failed=True, env={"BAD": "9"}, name="mended"), {"id": again, "repeated": True})
        self.assertEqual([self.ended(again)[key] for key in ("state", "arraySize", "name")], ["Finished", 1, "mended"])
        self.assertEqual(self.stream(again + 1), (200, b"typed"))
        self.assertError((400, "unsupported"), "'command'", "POST", path, {"command": ["true"]})
        self.assertError((400, "invalid"), "exclusive: false", "POST", path, {"exclusive": False})
        self.assertError((400, "unknown-activity"), "9999", "POST", path, {"after": 9999})

    def test_a_key_is_the_same_key_in_both_protocols_and_covers_the_input(self):
        id = self.submit("--key", "night", "--cpus", "1", "--", "true")
        self.assertEqual(self.post("night", command=["true"], cpus=1), {"id": id, "repeated": True})
        key = {"Idempotency-Key": "night"}
        self.assertError((409, "key-conflict"), "Idempotency-Key: 'night'", "POST", "activities", {"command": ["false"]}, **key)
        first = self.post("day", command=["cat"], stdin="a")["id"]
        self.service.restart()
        self.assertEqual(self.post("day", command=["cat"], stdin="a"), {"id": first, "repeated": True})
        key = {"Idempotency-Key": "day"}
        self.assertError((409, "key-conflict"), "other contents", "POST", "activities", {"command": ["cat"], "stdin": "b"}, **key)
        key = {"Idempotency-Key": ""}
        self.assertError((400, "invalid"), "Idempotency-Key", "POST", "activities", {"command": ["cat"]}, **key)


class Descriptions(JsonTest):
    def document(self, id):
        return self.admin.get(f"/api/v1/activities/{id}/document")

    def test_a_job_has_the_same_description_in_both_protocols(self):
        first = self.post(command=["true"])["id"]
        fields = {"command": ["echo", "a b"], "name": "n", "project": "p", "account": ME, "env": {"A": "1"}, "cpus": 1}
        fields |= {"nodes": 1, "mem": 64 << 20, "time": 120, "hold": True, "requeue": True, "array": "1-2", "afterAny": [first]}
        id = self.post(**fields)["id"]
        self.assertEqual([self.document(id)[key] for key in ("job", "jobIsComplete")], [fields, True])
        definition = find(self.admin.one("bes:GetActivityDocuments", id), "bes:JobDefinition")[0]
        self.assertEqual(text(definition, ".//posix:Argument"), "a b")
        self.assertEqual(self.document(self.submit(self.file("job.jsdl", self.bes("show", id).stdout)))["job"], fields)

        plain = self.document(self.admin.submit(job("echo", "hello", resources=exactly("TotalCPUCount", 1))))
        self.assertEqual((plain["job"], plain["jobIsComplete"]), ({"command": ["echo", "hello"], "cpus": 1}, True))
        source = self.file("source", "staged")
        staged = self.document(self.admin.submit(job("cat", "f", rest=staging("f", f"file://{source}"))))
        self.assertFalse(staged["jobIsComplete"])
        self.assertEqual(self.output(jsdl=staged["jsdl"], name="renamed"), b"staged")

    def test_each_option_of_bes_submit_is_a_field_that_asks_the_same(self):
        values = {"cpus": 1, "nodes": 1, "tasks": 1, "tasks-per-node": 1, "cpus-per-task": 1, "mem": "64M", "gpu": "a:1"}
        values |= {"resource": "fpga:2", "time": "1:30", "array": "1-2", "after": 1, "after-any": 1, "in-from": "1:x"}
        values |= {"env": "A=b", "sbatch": "--nice=5", "chdir": "/tmp", "account": ME, "hosts": "n[1-2]", "retries": 2}
        flags = {"exclusive", "login", "hold", "requeue", "notify"}
        # These are not part of the JSDL.
        others = {"help", "help-all", "key", "print-jsdl", "in", "stdin", "fresh", "skip"}
        # bes reads files for these, and test_sending.py and test_scans.py have them.
        others |= {"data", "each"}
        # test_here.py has these.
        others |= {"here", "wrap"}
        # With these the client asks several services, through POST /preview.
        others |= {"anywhere", "dry-run"}
        options = set(re.findall(r"(?m)^ +(?:-\w,)?--([\w-]+)", self.bes("submit", "--help").stdout)) - others
        self.assertGreater(len(options), 25)
        self.post(command=["true"])
        for option in options:
            with self.subTest(option):
                value = True if option in flags else values.get(option, "x")
                typed = f"--{option}" if value is True else f"--{option}={value}"
                result = self.bes("submit", typed, "--", "true", check=False)
                field = re.sub("-(.)", lambda match: match[1].upper(), option)
                fields = {"command": ["true"], field: {"A": "b"} if option == "env" else value}
                status, answer = self.admin.api("POST", "activities", fields)
                if result.returncode:
                    self.assertIn(answer["error"], result.stderr)
                else:
                    trees = (etree.XML(self.document(id)["jsdl"]) for id in (answer["id"], int(result.stdout)))
                    self.assertEqual(*(etree.tostring(tree[0], method="c14n", exclusive=True) for tree in trees))

    def test_a_mistake_names_its_field_and_submits_nothing(self):
        for fields, code, naming in [
            ({"cpu": 2}, "unsupported", "unknown field 'cpu'"),
            ({"cpus": "2"}, "invalid", "cpus: it must be a whole number"),
            ({"cpus": 0}, "invalid", "cpus: "),
            ({"cpus": 1.5}, "invalid", "cpus: "),
            ({"cpus": 99999}, "unsupported", "too few processors"),
            ({"mem": "4"}, "invalid", "mem: '4' is not a size"),
            ({"time": "soon"}, "invalid", "time: 'soon'"),
            ({"time": ""}, "invalid", "time: it is empty"),
            ({"array": "5-1"}, "invalid", "array: "),
            ({"hosts": "n[1-"}, "invalid", "hosts: "),
            ({"name": "a\x00b"}, "invalid", "name: it holds a control character"),
            ({"name": "n" * 2000}, "invalid", "name: it is longer"),
            ({"hold": "yes"}, "invalid", "hold: it must be true or false"),
            ({"command": None, "script": "#!/bin/sh\n#SBATCH -H\n", "hold": False}, "invalid", "hold: false cannot"),
            ({"env": {"A": 1}}, "invalid", "env: the value of 'A'"),
            ({"env": {"A=B": "1"}}, "invalid", "env: 'A=B'"),
            ({"in": "../x"}, "invalid", "in: it must name a file inside"),
            ({"after": [9999]}, "unknown-activity", "9999"),
            ({"account": "x" + ME}, "forbidden", "may run only as"),
            ({"arguments": ["x"]}, "invalid", "arguments: they go with script"),
            ({"script": "#!/bin/sh"}, "invalid", "exactly one of"),
            ({"command": "echo hello"}, "invalid", "command: it must be an array"),
            ({"command": ["echo", 1]}, "invalid", "command: item 2"),
            ({"command": ["echo", "\0"]}, "invalid", "command: it holds a zero byte"),
            ({"command": []}, "invalid", "exactly one of"),
            ({"command": None, "script": "echo"}, "invalid", "script: "),
            ({"command": None, "jsdl": "<a>"}, "invalid", "jsdl: line 1"),
            ({"command": None, "jsdl": tag("a")}, "invalid", "JobDefinition"),
            ({"command": ["echo", "<" * 3_000_000]}, "invalid", "limits.body_bytes"),
        ]:
            with self.subTest(naming):
                expected = (403 if code == "forbidden" else 400, code)
                self.assertError(expected, naming, "POST", "activities", {"command": ["true"], **fields})
        headers = {"Content-Type": "application/json; charset=utf-8"}
        for body, naming in [('{"cpus": 1, "cpus": 2}', "twice"), ("[]", "object"), ('{"a"\n1', "line 2"), ("[" * 99, "nests")]:
            status, error = self.admin.http("POST", "/api/v1/activities", body, headers)
            self.assertEqual(status, 400)
            self.assertIn(naming, json.loads(error)["error"])
        self.assertEqual(self.jobs(), [])
        saved_on_windows = '\ufeff{\r\n"command": ["true"],\r\n"name": null}\r\n'.encode()
        self.assertEqual(self.admin.http("POST", "/api/v1/activities", saved_on_windows, headers)[0], 201)


class Limits(JsonTest):
    settings = "limits.unfinished_per_owner = 1"

    def test_a_callers_own_limit_is_not_an_outage(self):
        self.post(command=["true"], hold=True)
        self.assertError((429, "over-limit"), "unfinished_per_owner", "POST", "activities", {"command": ["true"]})
        self.assertEqual(self.admin.api("POST", "admin/stop"), (200, {"accepting": False}))
        self.assertError((503, "not-accepting"), "administrator", "POST", "activities", {"command": ["true"]})
