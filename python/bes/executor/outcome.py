"""Finds out what came of a function whose job has ended."""
from __future__ import annotations

import contextlib
import io
import json
import pickle
import sys
import time
from typing import Any, NamedTuple

from ..connection.session import Session
from ..errors import JobFailed, PythonMismatch, RemoteError, RemoteTraceback, ServiceError
from ..fields import Record
from ..files.download import download
from .bundle import OUTCOME_NAME
from .runner import OUTCOME_WRITTEN, python_name

# How long NFS may hide a new file.
HIDDEN_SECONDS = 70
LAST_WORDS_CHARACTERS = 2000


class Outcome(NamedTuple):
    results: list[Any]
    error: BaseException | None
    # Whether the job's folder has something that the user may want: files of the function's, or the log of a failure.
    is_worth_keeping: bool


def fetch_outcome(session: Session, job: Record) -> Outcome:
    stream = _download_outcome(session, job)
    if stream is None:
        return Outcome([], failure_of(job, _read_log(session, job["id"], "stderr")), is_worth_keeping=True)

    header = json.loads(stream.readline())
    if header["printed"]:
        _print_logs(session, job["id"])
    if header["kind"] == "other-python":
        return Outcome([], _mismatch(job, header), is_worth_keeping=False)
    if header["kind"] == "exception":
        return Outcome([], _load_exception(job, header["traceback"], stream), header["madeFiles"])
    try:
        return Outcome(pickle.load(stream), None, header["madeFiles"])
    except Exception as cause:
        error = RemoteError(f"the result of job {job['id']} cannot be loaded here: {cause!r}. It stays in {OUTCOME_NAME}")
        error.__cause__ = cause
        return Outcome([], error, is_worth_keeping=True)


def is_worth_keeping(session: Session, job: Record) -> bool:
    """Judges the folder of a job whose result nobody awaits, and neither loads nor prints anything."""
    stream = _download_outcome(session, job)
    return stream is None or bool(json.loads(stream.readline())["madeFiles"])


def failure_of(job: Record, log: str = "") -> JobFailed:
    message = f"job {job['id']} is {job['state']}, and its function gave no result"
    if "reason" in job:
        message += f" ({job['reason']})"
    if "reasonText" in job:
        message += f": {job['reasonText']}"
    if log.strip():
        message += f"\nIts standard error ends with:\n{log[-LAST_WORDS_CHARACTERS:].strip()}"
    return JobFailed(message, job["id"], job["state"], job.get("reason"))


def _download_outcome(session: Session, job: Record) -> io.BytesIO | None:
    """None if the job was killed, or the function left Python, as with os._exit, or Python did not start."""
    has_exited = job["state"] == "Finished" or job.get("reason") == "exit-code"
    if not has_exited:
        return None
    job_id = job["id"]
    deadline = time.monotonic() + HIDDEN_SECONDS
    while True:
        stream = io.BytesIO()
        try:
            download(session, job_id, OUTCOME_NAME, stream)
            stream.seek(0)
            return stream
        except ServiceError as error:
            if error.status != 404 or time.monotonic() > deadline:
                raise
        if OUTCOME_WRITTEN not in session.read(f"activities/{job_id}/stderr").decode(errors="replace"):
            return None
        time.sleep(1)


def _read_log(session: Session, job_id: int, stream: str) -> str:
    """A log only adds to the outcome, so one that the service refuses must not hide the outcome."""
    try:
        text = session.read(f"activities/{job_id}/{stream}").decode(errors="replace")
    except ServiceError as error:
        return f"bes: the {stream} of job {job_id} cannot be read: {error}\n"
    return text.replace(OUTCOME_WRITTEN, "")


def _print_logs(session: Session, job_id: int) -> None:
    for name, stream in (("stdout", sys.stdout), ("stderr", sys.stderr)):
        text = _read_log(session, job_id, name)
        # The stream may be closed, or unable to encode the text.
        with contextlib.suppress(OSError, ValueError):
            print(text, end="", file=stream, flush=True)


def _mismatch(job: Record, header: dict[str, Any]) -> PythonMismatch:
    return PythonMismatch(
        f"job {job['id']} found a different Python on its node: {header['program']} is {header['python']}, "
        f"and this one is {python_name()}. Functions travel only between equal versions, "
        f'so give Executor(python="PATH") with a {python_name()} on the cluster, or use {header["python"]} here'
    )


def _load_exception(job: Record, traceback: str, stream: io.BytesIO) -> BaseException:
    error: object = None
    with contextlib.suppress(Exception):
        error = pickle.load(stream)
    if not isinstance(error, BaseException):
        last_line = traceback.strip().rpartition("\n")[2]
        error = RemoteError(f"the function raised an exception that cannot be pickled or loaded here: {last_line}")
    error.__cause__ = RemoteTraceback(f"in job {job['id']} on {job.get('nodes', 'the cluster')}:\n{traceback.rstrip()}")
    return error
