"""Runs on a node, in a Python that may have nothing installed: calls a function, and writes down what came of it.

Its arguments are the name of the outcome's file, and the Python that pickled the function. The outcome is one line of
JSON, and then the pickle of the results or of the exception. Even Python 3.6 must be able to say that it is the wrong one.
"""
import json
import os
import pickle
import platform
import struct
import sys
import traceback
from typing import Any, Dict, Set, Tuple

# Where a chunk of calls starts in the file "calls", and its length.
INDEX_ENTRY = struct.Struct("<QQ")
# Ends the job's standard error. NFS may hide the outcome's file for a while, and this says that it is worth waiting for.
OUTCOME_WRITTEN = "bes: the function's outcome has been written\n"


def python_name() -> str:
    return f"{platform.python_implementation()} {sys.version_info[0]}.{sys.version_info[1]}"


def read_part(folder: str, name: str, offset: int = 0, length: int = -1) -> bytes:
    with open(os.path.join(folder, name), "rb") as file:
        file.seek(offset)
        return file.read(length)


def load_function(folder: str) -> Any:
    try:
        return pickle.loads(read_part(folder, "function"))
    except ImportError:
        if not os.path.exists(os.path.join(folder, "spare-function")):
            raise
    return pickle.loads(read_part(folder, "spare-function"))


def make_calls(folder: str) -> Tuple[Dict[str, Any], bytes]:
    # The caller's modules come first, then the job's inputs, and then what this Python has.
    sys.path[:0] = [os.path.join(folder, "modules.zip"), os.getcwd()]
    import cloudpickle

    chunk = int(os.environ.get("BES_ARRAY_INDEX", "0"))
    offset, length = INDEX_ENTRY.unpack(read_part(folder, "index", chunk * INDEX_ENTRY.size, INDEX_ENTRY.size))
    try:
        function = load_function(folder)
        calls = pickle.loads(read_part(folder, "calls", offset, length))
        results = [function(*arguments, **keywords) for arguments, keywords in calls]
        return {"kind": "results"}, cloudpickle.dumps(results)
    except BaseException as error:
        header = {"kind": "exception", "traceback": traceback.format_exc()}
        try:
            return header, cloudpickle.dumps(error)
        except Exception:
            return header, b""


def file_stamps(folder: str) -> Set[Tuple[str, int]]:
    paths = (os.path.join(place, name) for place, _, names in os.walk(folder) for name in names)
    return {(path, os.lstat(path).st_mtime_ns) for path in paths}


def main() -> int:
    job_folder = os.getcwd()
    own_folder = os.path.abspath(os.path.dirname(sys.argv[0]))
    outcome_file = os.path.abspath(sys.argv[1])
    callers_python = sys.argv[2]
    del sys.argv[1:]
    sys.dont_write_bytecode = True
    # A retry has the same folder. The draft is made first, so that a try that is killed leaves a trace.
    draft_file = outcome_file + ".part"
    is_retry = os.path.exists(draft_file) or os.path.exists(outcome_file)
    open(draft_file, "wb").close()
    if os.path.exists(outcome_file):
        os.remove(outcome_file)

    before = file_stamps(job_folder)
    if python_name() == callers_python:
        header, payload = make_calls(own_folder)
    else:
        header, payload = {"kind": "other-python", "python": python_name(), "program": sys.executable}, b""
    # What an earlier try wrote cannot be told from the inputs, and may be the function's whole work.
    header["madeFiles"] = is_retry or bool(file_stamps(job_folder) - before)
    for stream in (sys.stdout, sys.stderr):
        if not stream.closed:
            stream.flush()
    header["printed"] = any(os.fstat(descriptor).st_size for descriptor in (1, 2))

    with open(draft_file, "wb") as file:
        file.write(json.dumps(header).encode() + b"\n")
        file.write(payload)
    os.replace(draft_file, outcome_file)
    os.write(2, OUTCOME_WRITTEN.encode())
    return 0 if header["kind"] == "results" else 1


if __name__ == "__main__":
    sys.exit(main())
