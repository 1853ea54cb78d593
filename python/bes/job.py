"""One job, or one array."""
from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal, overload

from .clusters.asking import Cluster
from .clusters.copies import Copy, Place, awaits_confirmation, follow_moves
from .clusters.moving import Mover
from .connection.session import LONG_POLL_SECONDS, Session
from .dependencies import require_same_cluster
from .errors import InputError, ServiceError, Unreachable
from .fields import PathName, Record
from .files.destination import Destination
from .files.fetching import Fetcher
from .files.record import FetchRecord, own_folder_name
from .listing import list_elements
from .submission import Submission

# How long a job from a listing goes by that listing, so that a loop over many jobs makes no request for each.
LISTING_SECONDS = 5
# How much longer than a long poll its answer may take.
ANSWER_SECONDS = 5
# A scheduler takes a moment to start even a job that fits.
FIRST_MOVE_SECONDS = 3
LONGEST_BETWEEN_MOVES = 15


class Job:
    """Comes from `Client.submit`, `Client.job` or `Client.jobs`. It can stand for its id, as in `after=job`."""

    def __init__(self, session: Session, id: int, listed: Record | None = None, home: Cluster | None = None) -> None:
        self.id = id
        self._session = session
        self._home = home
        self._first_place = (session.url, id)
        self._record = listed or Record()
        self._fresh_until = time.monotonic() + LISTING_SECONDS if listed else -math.inf
        # Where the job may move to, if not to all profiles, and how this program has submitted it.
        self._candidates: Sequence[Cluster] | None = None
        self._submission: Submission | None = None
        # What a move has left behind in a listing stays that record.
        self._follows_moves = "movedTo" not in self._record
        # The job is known to have been withdrawn for this place, so its copy here may be confirmed.
        self._is_successor = False

    def __repr__(self) -> str:
        return f"<bes.Job {self.full_id if self._is_successor or self._candidates else self.id}>"

    def __index__(self) -> int:
        return self.id

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Job) and other._first_place == self._first_place

    def __hash__(self) -> int:
        return hash(self._first_place)

    @property
    def cluster(self) -> str | None:
        """The profile of the cluster that has the job. Both this and `id` change when the job moves."""
        return self._home.name or None if self._home else None

    @property
    def full_id(self) -> str:
        """Such as "17@north"."""
        return f"{self.id}@{self.cluster}" if self.cluster else str(self.id)

    @property
    def _path(self) -> str:
        return f"activities/{self.id}"

    def _take(self, record: Record, read: Callable[[Place], Record] = Place.read) -> Record:
        """Follows the job, if the record says that it has moved."""
        if "movedTo" in record and self._home and self._follows_moves:
            found: Copy = follow_moves(Place(self._home, self.id), record, read)
            if found.record is not record:
                self._go_to(found.place)
            record = found.record
        self._record = record
        return record

    def _go_to(self, place: Place) -> None:
        self._home, self.id, self._session = place.cluster, place.id, place.cluster.session
        self._is_successor = True

    def _catch_up(self) -> None:
        """Another program may have moved the job."""
        if self._home and not {"started", "ended"} & self._record.keys():
            self._take(self._session.call("GET", self._path))

    def _sibling(self, id: int, listed: Record | None = None) -> Job:
        job = Job(self._session, id, listed, self._home)
        job._candidates = self._candidates
        return job

    @property
    def fields(self) -> Record:
        """All that the service says of the job now."""
        if time.monotonic() >= self._fresh_until:
            self._take(self._session.call("GET", self._path))
        return self._record

    @property
    def state(self) -> str:
        """Pending, Running, Finished, Failed or Cancelled."""
        return str(self.fields["state"])

    @property
    def name(self) -> str | None:
        return self.fields.get("name")

    @property
    def exit_code(self) -> int | None:
        return self.fields.get("exitCode")

    @property
    def reason(self) -> str | None:
        """Why the job waits or failed, as a word such as "time-limit"."""
        return self.fields.get("reason")

    @property
    def reason_text(self) -> str | None:
        return self.fields.get("reasonText")

    @property
    def array_index(self) -> int | None:
        return self.fields.get("arrayIndex")

    def wait(self, timeout: float | None = None, *, move: bool = False) -> Job:
        """Waits until the job has ended in any way, through any outage of the service. Raises TimeoutError after `timeout`.

        With `move`, a job that still waits goes to another cluster that can start it now.
        """
        began = time.monotonic()
        deadline = began + (math.inf if timeout is None else timeout)
        if move and not self.cluster:
            raise InputError("a job moves only between profiles; make the Client with one, and not with an endpoint or $BES_URL")
        mover = Mover(self._candidates or self._home.profiles.all(), self._submission) if move and self._home else None
        self._follows_moves = True
        next_move = began + FIRST_MOVE_SECONDS if mover else math.inf
        self._fresh_until = -math.inf
        while True:
            try:
                record = self._session.retrying(lambda: self._next_news(min(deadline, next_move)), deadline)
            except Unreachable as error:
                raise TimeoutError(f"after {timeout} s, the state of job {self.id} is unknown: {error}") from None
            if mover and record["state"] != "Pending":
                mover.discard_copies()
            if "ended" in record:
                return self
            now = time.monotonic()
            if now >= deadline:
                raise TimeoutError(f"job {self.id} is still {record['state']} after {timeout} s")
            if mover and self._home and now >= next_move:
                place = Place(self._home, self.id)
                if mover.may_move(place, record) and (copy := mover.try_to_move(place, deadline)):
                    self._go_to(copy)
                    self._record = Record(unconfirmed=True)
                pause = min(max((now - began) / 20, 1), LONGEST_BETWEEN_MOVES)
                next_move = time.monotonic() + pause if record["state"] == "Pending" else math.inf

    def _next_news(self, deadline: float) -> Record:
        """One try. A move ends here, with the confirmation of the job's new copy."""
        if self._is_successor and awaits_confirmation(self._record):
            try:
                self._record = self._session.call_once("POST", f"{self._path}/confirm")
            except ServiceError as error:
                # The copy has ended, or the login is read-only.
                if error.status not in (403, 409):
                    raise Unreachable(f"job {self.full_id} has yet to be confirmed: {error}") from None
        # The end of a job that has been withdrawn waits for its scheduler, so it is not waited for at first.
        is_first_look = self._home is not None and not self._record
        record = self._poll(-math.inf if is_first_look else deadline)
        return self._take(record, lambda place: place.cluster.session.call_once("GET", f"activities/{place.id}"))

    def _poll(self, deadline: float) -> Record:
        seconds = max(0, min(deadline - time.monotonic(), LONG_POLL_SECONDS))
        # The service waits only for whole seconds.
        if seconds < 1:
            time.sleep(seconds)
        query = [("wait", str(int(seconds)))]
        return self._session.call_once("GET", self._path, query=query, seconds=seconds + ANSWER_SECONDS)

    def cancel(self) -> None:
        """Stops the job, or every element of an array. A job that has ended stays as it is."""
        try:
            self._order("cancel")
        except ServiceError as error:
            if error.code != "wrong-state":
                raise
            place = (self._session.url, self.id)
            if "has moved" in str(error) and self.fields and place != (self._session.url, self.id):
                self.cancel()

    def withdraw(self) -> bool:
        """Cancels the job only if it has not begun, and says whether it did."""
        try:
            self._order("withdraw")
        except ServiceError as error:
            if error.code != "wrong-state":
                raise
            return False
        return bool(self.fields.get("withdrawn")) or self.withdraw()

    def hold(self) -> None:
        """Keeps a waiting job from starting."""
        self._order("hold")

    def release(self) -> None:
        self._order("release")

    def _order(self, action: str) -> None:
        self._fresh_until = -math.inf
        self._catch_up()
        self._session.call("POST", f"{self._path}/{action}")

    def rerun(self, *, failed: bool = False, **fields: Any) -> Job:
        """Submits an ended job again, with any changes that `Client.submit` takes.

        With `failed`, only an array's elements that did not finish run again, and this array then shows the mended whole.
        """
        self._fresh_until = -math.inf
        self._catch_up()
        changes = require_same_cluster({"failed": failed or None, **fields}, self._session, self._home)
        submission = Submission(self._session, changes)
        return self._sibling(submission.send(f"{self._path}/rerun"))

    def usage(self) -> Record:
        """What the job asked for and used."""
        self._catch_up()
        return self._session.call("GET", f"{self._path}/usage")

    def elements(self) -> list[Job]:
        """An array's elements by their indexes, each as its latest run. Any other job has none."""
        if "arraySize" not in self.fields:
            return []
        return [self._sibling(record["id"], record) for record in list_elements(self._session, self.id)]

    @overload
    def stdout(self, *, binary: Literal[False] = False) -> str:
        ...

    @overload
    def stdout(self, *, binary: Literal[True]) -> bytes:
        ...

    def stdout(self, *, binary: bool = False) -> str | bytes:
        """What the job has printed so far. An array's elements come one after another."""
        return self._read_stream("stdout", binary)

    @overload
    def stderr(self, *, binary: Literal[False] = False) -> str:
        ...

    @overload
    def stderr(self, *, binary: Literal[True]) -> bytes:
        ...

    def stderr(self, *, binary: bool = False) -> str | bytes:
        return self._read_stream("stderr", binary)

    def _read_stream(self, stream: str, binary: bool) -> str | bytes:
        jobs = self.elements() or [self]
        content = b"".join(self._session.read(f"{job._path}/{stream}") for job in jobs)
        return content if binary else content.decode(errors="replace")

    def get(self, *patterns: PathName, to: PathName | None = None, overwrite: bool = False, inputs: bool = False) -> list[Path]:
        """Fetches the files, folders and patterns that are named, or else all that the job made, and gives their local paths.

        They go into `to`. That is by default the current folder, or activity-ID if nothing is named. Each element of an
        array gets a folder that is named after its index. Inputs that the job did not change come only with `inputs`.
        A later get of a whole job, or of an array, refreshes the files that the user has not edited. Any other local file
        is replaced only with `overwrite`, or if it was named exactly. If any file is left out, the others are still
        fetched, and FetchError says why.
        """
        job = self.fields
        if to is None:
            to = "." if patterns else own_folder_name(self.id)
        folder = Path(to).expanduser()
        is_array = "arraySize" in job
        record = FetchRecord(folder, self._session.url, job) if is_array or not patterns else None
        fetcher = Fetcher(self._session, Destination(folder, record), patterns, overwrite, inputs)
        if is_array:
            for element in list_elements(self._session, self.id):
                fetcher.fetch(element, subfolder=str(int(element["arrayIndex"])))
        else:
            fetcher.fetch(job)
        return fetcher.finish()

    def remove_files(self) -> None:
        """Deletes an ended job's files and output on the cluster, and keeps its record."""
        self._fresh_until = -math.inf
        self._catch_up()
        self._session.delete(f"{self._path}/files")
