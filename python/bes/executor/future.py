"""The future of one job."""
from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from ..job import Job

Result = TypeVar("Result")


class JobFuture(Future[Result]):
    """A Future whose `job` runs the function. Unlike other futures, it can be cancelled while it runs.

    To keep that possible, the state in the base class stays pending until the future is done.
    """

    def __init__(self, job: Job, cancel_job: Callable[[], None]) -> None:
        super().__init__()
        self.job = job
        self._cancel_job = cancel_job
        self._is_job_running = False

    def running(self) -> bool:
        return self._is_job_running and not self.done()

    def cancel(self) -> bool:
        if not self.done():
            self._cancel_job()
        return self.cancelled()

    def note_state(self, state: str) -> None:
        """For the executor."""
        self._is_job_running = state == "Running"

    def set_cancelled(self) -> None:
        """For the executor."""
        super().cancel()
        # Only this wakes wait() and as_completed().
        self.set_running_or_notify_cancel()
