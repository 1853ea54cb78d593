"""Checks real replies against the service's OpenAPI document. A field that it does not name is an error here."""
import functools
import json
import os
import re
import subprocess
from pathlib import Path

import jsonschema

# CTest sets BESD_BIN. BESD_PROGRAMS has it try the programs of another build.
BIN = Path(os.environ.get("BESD_PROGRAMS") or os.environ.get("BESD_BIN", Path(__file__).resolve().parents[2] / "build/bin"))
# Longer replies are lists of the same items, and would only make the tests slow.
LONGEST_CHECKED = 30_000


def closed(part):
    if isinstance(part, list):
        return [closed(item) for item in part]
    if not isinstance(part, dict):
        return part
    part = {key: closed(value) for key, value in part.items()}
    if "x-extensible-enum" in part:
        part["enum"] = part["x-extensible-enum"]
    return {"additionalProperties": False, **part} if "properties" in part and "type" in part else part


@functools.cache
def document():
    return closed(json.loads(subprocess.run([BIN / "besd", "openapi"], capture_output=True, check=True).stdout))


@functools.cache
def validator(reference):
    return jsonschema.Draft4Validator({"$ref": reference, "components": document()["components"]})


def operation_for(method, path):
    for pattern, operations in document()["paths"].items():
        if re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", pattern.replace("{name}", ".+")), path.split("?")[0]):
            return operations.get(method.lower())
    return None


def check_reply(method, path, status, media_type, body):
    operation = operation_for(method, path)
    if status < 400 and not operation:
        return  # Such as HEAD, or a path with a slash at its end.
    responses = operation["responses"] if operation else {}
    assert status >= 400 or str(status) in responses, f"{method} {path} gave {status}, which is not described"
    response = responses.get(str(status), {"$ref": "/Error"})
    if "$ref" in response:
        response = document()["components"]["responses"][response["$ref"].split("/")[-1]]
    assert list(response.get("content", [None])) == [media_type], (method, path, status, media_type)
    reference = response.get("content", {}).get("application/json", {}).get("schema", {}).get("$ref")
    if reference and method != "HEAD" and len(body) < LONGEST_CHECKED:
        validator(reference).validate(json.loads(body))
