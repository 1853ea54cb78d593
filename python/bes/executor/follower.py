"""One thread and one long poll follow all of an executor's jobs.

The thread runs only while there are jobs to follow. It is no daemon, so the program waits for them before it exits.
"""
from __future__ import annotations

import threading
import time
from collections.abc import Callable

from ..connection.session import LONG_POLL_SECONDS, Session
from ..errors import ServiceError, Unreachable
from ..fields import Record
from ..listing import read_page
from .batch import Batch

FROM_THE_START = "0"
# In an outage, the thread looks this often whether any job is still to be followed.
OUTAGE_SECONDS = 30


class Follower:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._changed = threading.Condition()
        self._batches: dict[int, Batch] = {}
        self._thread: threading.Thread | None = None

    def add(self, create: Callable[[], Batch]) -> Batch:
        """`create` runs under the lock, so that news of its job cannot be read before the job is known here."""
        with self._changed:
            batch = create()
            self._batches[batch.job.id] = batch
            if self._thread is None:
                thread = threading.Thread(target=self._run, name="bes-follower", daemon=False)
                thread.start()
                self._thread = thread
            return batch

    def forget(self, batch: Batch) -> None:
        with self._changed:
            self._batches.pop(batch.job.id, None)
            self._changed.notify_all()

    def batches(self) -> list[Batch]:
        with self._changed:
            return list(self._batches.values())

    def wait_until_idle(self) -> None:
        with self._changed:
            # A future's callback runs in the thread, which cannot wait for itself.
            if threading.current_thread() is self._thread:
                return
            # On Windows, Ctrl-C does not end a wait that has no timeout.
            while self._batches:
                self._changed.wait(1)

    def _run(self) -> None:
        cursor = FROM_THE_START
        while (first_id := self._first_id_or_stop()) is not None:
            try:
                page = self._read_changes(first_id, cursor)
                for activity in page["activities"]:
                    self._pass_on(activity)
                cursor = page["changeCursor"]
            except Unreachable:
                continue
            except BaseException as error:
                # The token may have been revoked, for example. The jobs go on, but nobody must wait for them in vain.
                for batch in self.batches():
                    batch.fail(error)
                    self.forget(batch)

    def _first_id_or_stop(self) -> int | None:
        with self._changed:
            if self._batches:
                return min(self._batches)
            self._thread = None
            return None

    def _read_changes(self, first_id: int, cursor: str) -> Record:
        # Ids rise, so the poll also covers jobs that are submitted while it waits. An empty owner is the caller.
        terms = [("owner", ""), ("ids", f"{first_id}-"), ("changedAfter", cursor), ("wait", str(LONG_POLL_SECONDS))]
        try:
            return self._session.outlasting_faults(lambda: read_page(self._session, terms), time.monotonic() + OUTAGE_SECONDS)
        except ServiceError as error:
            # A service that was restored from a backup refuses a later cursor.
            if error.code != "invalid" or cursor == FROM_THE_START:
                raise
            return self._read_changes(first_id, FROM_THE_START)

    def _pass_on(self, activity: Record) -> None:
        with self._changed:
            batch = self._batches.get(activity.get("arrayId", activity["id"]))
        if batch is not None and batch.note(activity):
            self.forget(batch)
