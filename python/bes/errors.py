"""All that the package raises, apart from TimeoutError and the OSError of a local file."""
from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path


class Error(Exception):
    """The base of the package's errors."""


class SettingsError(Error):
    """The settings are missing or wrong, or the server is not the one that they trust."""


class NoProfileChosen(SettingsError):
    """The settings have several profiles and no default, and the call needs one."""


class InputError(Error, ValueError):
    """An argument is wrong, or names a file that cannot be sent."""


class Unreachable(Error, ConnectionError):
    """The service did not answer, or kept asking us to try again."""


class ServiceError(Error):
    """The service refused a request. `status` is HTTP's, and `code` is a word such as "not-found"."""

    def __init__(self, message: str, status: int = 0, code: str = "") -> None:
        super().__init__(message)
        self.status = status
        self.code = code


class NoCluster(Error):
    """None of the clusters took the job, which has not run."""


class FetchError(Error):
    """Some files were left out. `fetched` has the others."""

    def __init__(self, message: str, fetched: Sequence[Path] = ()) -> None:
        super().__init__(message)
        self.fetched = list(fetched)


class JobFailed(Error):
    """A function's job ended without a result. `reason` is a word such as "time-limit", if the service has one."""

    def __init__(self, message: str, job_id: int = 0, state: str = "", reason: str | None = None) -> None:
        super().__init__(message)
        self.job_id = job_id
        self.state = state
        self.reason = reason


class PythonMismatch(Error):
    """The nodes have another version of Python, which cannot load this one's functions."""


class RemoteError(Error):
    """A function's result or exception could not be brought back as itself."""


class RemoteTraceback(Exception):
    """The `__cause__` of a function's exception. Its text is the traceback on the node."""
