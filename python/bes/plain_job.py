"""A job at a service that is not besd."""
from __future__ import annotations

import math
import time
from typing import cast

from .clusters.asking import Cluster
from .clusters.plain import PlainService
from .errors import ServiceError
from .fields import Record
from .job import Job

POLL_SECONDS = 1


class PlainJob(Job):
    """Its id is text. It has a state, and can be waited for and cancelled."""

    def __init__(self, home: Cluster, id: str) -> None:
        super().__init__(home.session, cast(int, id), home=home)
        self._service = PlainService(home.session)

    @property
    def _path(self) -> str:
        raise ServiceError(f"{self.cluster} is not besd, so its jobs have only state, wait() and cancel()")

    @property
    def fields(self) -> Record:
        return self._session.retrying(lambda: self._service.status(str(self.id)))

    def wait(self, timeout: float | None = None, *, move: bool = False) -> Job:
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        while (state := self.state) in ("Pending", "Running"):
            if time.monotonic() >= deadline:
                raise TimeoutError(f"the job is still {state} after {timeout} s")
            time.sleep(POLL_SECONDS)
        return self

    def cancel(self) -> None:
        if self.state in ("Pending", "Running"):
            self._service.terminate(str(self.id))
