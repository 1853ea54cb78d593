"""The job of one submit, or the array of one map, with the futures that wait for it.

Whoever takes a future out of `_pending` completes it, so each is completed once.
"""
from __future__ import annotations

import logging
import math
import threading
from typing import Any

from ..connection.session import Session
from ..errors import Error, ServiceError
from ..fields import Record
from ..job import Job
from ..listing import list_elements
from .future import JobFuture
from .outcome import failure_of, fetch_outcome, is_worth_keeping

log = logging.getLogger("bes")


class Batch:
    def __init__(self, session: Session, job_id: int, array_size: int | None, data_id: str | None, keeps_files: bool) -> None:
        """An array's futures each give a list of results, and have the array as their job."""
        self.job = Job(session, job_id)
        self.futures: list[JobFuture[Any]] = [JobFuture(self.job, self.cancel) for _ in range(array_size or 1)]
        self._session = session
        self._is_array = array_size is not None
        self._data_id = data_id
        self._keeps_files = keeps_files
        # The garbage collector may close a map's iterator, and so cancel, in a thread that holds this lock.
        self._lock = threading.RLock()
        self._pending = dict(enumerate(self.futures))
        # By a job's id, whether its folder has something that the user may want. Only fetched outcomes are here.
        self._is_kept: dict[int, bool] = {}

    def cancel(self) -> None:
        futures = self._take_all()
        try:
            if futures:
                self.job.cancel()
        finally:
            for future in futures:
                future.set_cancelled()

    def abandon(self) -> None:
        """For a job that never got its inputs."""
        for future in self._take_all():
            future.set_cancelled()

    def fail(self, error: BaseException) -> None:
        for future in self._take_all():
            future.set_exception(error)

    def note(self, activity: Record) -> bool:
        """Takes news of the job or of an element. Says whether the batch is over."""
        is_whole = activity["id"] == self.job.id
        if not is_whole or not self._is_array:
            self._note_one(activity)
        if not is_whole or "ended" not in activity:
            return False
        # News comes in the order of ids, so an array's end may come before that of its elements.
        elements = self._list_elements() if self._is_array else []
        for element in elements:
            self._note_one(element)
        self.fail(failure_of(activity))
        if not self._keeps_files:
            self._remove_files(elements if self._is_array else [activity])
        return True

    def _list_elements(self) -> list[Record]:
        return self._session.outlasting_faults(lambda: list_elements(self._session, self.job.id), math.inf)

    def _note_one(self, activity: Record) -> None:
        index = activity.get("arrayIndex", 0)
        self.futures[index].note_state(activity["state"])
        if "ended" not in activity:
            return
        with self._lock:
            future = self._pending.pop(index, None)
        if future is not None:
            self._complete(future, activity)

    def _complete(self, future: JobFuture[Any], activity: Record) -> None:
        try:
            outcome = self._session.outlasting_faults(lambda: fetch_outcome(self._session, activity), math.inf)
        except BaseException as error:
            self._is_kept[activity["id"]] = True
            future.set_exception(error)
            return
        self._is_kept[activity["id"]] = outcome.is_worth_keeping
        if outcome.error is not None:
            future.set_exception(outcome.error)
        elif self._is_array:
            future.set_result(outcome.results)
        else:
            future.set_result(outcome.results[0])

    def _take_all(self) -> list[JobFuture[Any]]:
        with self._lock:
            futures = list(self._pending.values())
            self._pending.clear()
        return futures

    def _must_keep(self, activity: Record) -> bool:
        if activity["id"] in self._is_kept:
            return self._is_kept[activity["id"]]
        # The future was cancelled, but its job may have ended before that.
        return activity["state"] != "Cancelled" and is_worth_keeping(self._session, activity)

    def _remove_files(self, activities: list[Record]) -> None:
        try:
            unwanted_ids = [activity["id"] for activity in activities if not self._must_keep(activity)]
            # One request removes a whole array, and its own inputs too.
            for job_id in [self.job.id] if len(unwanted_ids) == len(activities) else unwanted_ids:
                Job(self._session, job_id).remove_files()
            if self._data_id is not None:
                self._session.delete(f"data/{self._data_id}")
        except Error as error:
            # Data is not there if its upload was cut short.
            if not isinstance(error, ServiceError) or error.status != 404:
                log.warning("temporary files of job %s stay on the cluster: %s", self.job.id, error)
