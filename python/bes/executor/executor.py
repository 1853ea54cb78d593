"""A concurrent.futures.Executor whose workers are jobs."""
from __future__ import annotations

import concurrent.futures
import itertools
import tempfile
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, TypeVar

from ..client import Client
from ..clusters.asking import Cluster
from ..dependencies import require_same_cluster
from ..errors import InputError
from ..fields import PathName, Record, as_list, with_json_names
from ..files.gathering import Gatherer
from ..files.naming import Source
from ..submission import Submission
from .batch import Batch
from .bundle import FOLDER_NAME, Call, runner_command, write_bundle
from .follower import Follower
from .future import JobFuture

Result = TypeVar("Result")

# The fields that cannot be given, with the reason and the cure.
OWN_FIELDS = {
    ("command", "script", "scriptName", "arguments", "wrap", "jsdl"): "its jobs run a function; use Client.submit for a program",
    ("array", "each"): "map makes the array",
    ("key",): "each call is a job of its own",
    ("anywhere",): "its jobs all go to one cluster; give it a Client with that profile",
    ("here", "chdir"): "each job needs a folder of its own; call os.chdir in the function",
}


class Executor(concurrent.futures.Executor):
    """Runs each call as a job that has these `fields`, which are those of `Client.submit`.

    `python` is the program or the command line that starts Python on the nodes. `max_workers` limits how many jobs of
    each `map` run at once. With `keep_files`, nothing is deleted from the cluster once the results have been fetched.
    """

    def __init__(
        self,
        client: Client | None = None,
        *,
        python: PathName | Sequence[PathName] | None = None,
        max_workers: int | None = None,
        keep_files: bool = False,
        **fields: Any,
    ) -> None:
        if client is not None and not isinstance(client, Client):
            raise InputError(f"the first argument is a bes.Client; for a limit, give max_workers={client!r}")
        self._fields = with_json_names(fields)
        for names, reason in OWN_FIELDS.items():
            if given := self._fields.keys() & names:
                raise InputError(f"an Executor takes no {min(given)}, since {reason}")
        if max_workers is not None and max_workers < 1:
            raise InputError("max_workers must be 1 or more")
        # A generator, as from Path.glob, would serve only the first job.
        for name in self._fields.keys() & {"inputs", "data", "skip"}:
            self._fields[name] = as_list(self._fields[name])
        self._fields["command"] = runner_command(as_list(python))
        self._max_workers = max_workers
        self._keeps_files = keep_files
        home = (client or Client())._own
        if not isinstance(home, Cluster):
            raise InputError("an Executor uses one cluster; give it a Client with one profile")
        self._session = home.session
        self._fields = require_same_cluster(self._fields, home.session, home)
        self._follower = Follower(self._session)
        self._is_shut_down = False

    def submit(self, fn: Callable[..., Result], /, *args: Any, **kwargs: Any) -> JobFuture[Result]:
        """Submits one job, and returns once its inputs have been sent."""
        return self._start(fn, [[(args, kwargs)]], is_array=False).futures[0]

    def map(
        self,
        fn: Callable[..., Result],
        *iterables: Iterable[Any],
        timeout: float | None = None,
        chunksize: int = 1,
        buffersize: int | None = None,
    ) -> Iterator[Result]:
        """Submits one array, with `chunksize` calls in each element. An exception or a timeout cancels the rest of it."""
        if chunksize < 1:
            raise InputError("chunksize must be 1 or more")
        if buffersize is not None:
            raise InputError("map submits all of its calls as one array; in place of buffersize, give the Executor max_workers")
        self._require_open()
        deadline = None if timeout is None else time.monotonic() + timeout
        calls: Iterator[Call] = ((arguments, {}) for arguments in zip(*iterables))
        chunks = iter(lambda: list(itertools.islice(calls, chunksize)), [])
        first = next(chunks, None)
        if first is None:
            return iter([])
        return _results_in_order(self._start(fn, itertools.chain([first], chunks), is_array=True), deadline)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """`cancel_futures` cancels running jobs too, and so does Ctrl-C during the wait."""
        self._is_shut_down = True
        if cancel_futures:
            self._cancel_all()
        if not wait:
            return
        try:
            self._follower.wait_until_idle()
        except KeyboardInterrupt:
            self._cancel_all()
            raise

    def __exit__(self, exc_type: type[BaseException] | None, exc_val: object, exc_tb: object) -> Literal[False]:
        self.shutdown(cancel_futures=isinstance(exc_val, KeyboardInterrupt))
        return False

    def _cancel_all(self) -> None:
        # The newest go first, so that no waiting job starts in the place of a cancelled one.
        for batch in reversed(self._follower.batches()):
            batch.cancel()

    def _require_open(self) -> None:
        if self._is_shut_down:
            raise RuntimeError("cannot schedule new futures after shutdown")

    def _start(self, function: Callable[..., Any], chunks: Iterable[Sequence[Call]], is_array: bool) -> Batch:
        self._require_open()
        with tempfile.TemporaryDirectory(prefix="bes-") as temporary:
            bundle = Source(Path(temporary, FOLDER_NAME), FOLDER_NAME)
            size = write_bundle(bundle.path, function, chunks)
            fields = {"name": getattr(function, "__name__", "python").strip("<>"), **self._fields}
            if not is_array:
                submission = Submission(self._session, fields)
                Gatherer(submission.manifest).add_own(bundle)
                return self._send(submission, None)

            fields["array"] = f"0-{size - 1}"
            if self._max_workers is not None:
                fields["array"] += f"%{self._max_workers}"
            submission = Submission(self._session, fields)
            # Each element would get its own copy of an input, whereas data is shared.
            # The random file gives the data an id of its own, so that no other map needs it when it is removed.
            (bundle.path / "unique").write_bytes(uuid.uuid4().bytes)
            Gatherer(submission.manifest).add_data(bundle)
            return self._send(submission, size)

    def _send(self, submission: Submission, array_size: int | None) -> Batch:
        receipt = Record()

        def create() -> Batch:
            self._require_open()
            receipt.update(submission.create())
            data_id = submission.manifest.data_ids.get(FOLDER_NAME)
            return Batch(self._session, receipt["id"], array_size, data_id, self._keeps_files)

        batch = self._follower.add(create)
        try:
            submission.upload(receipt)
        except BaseException:
            batch.abandon()
            if not submission.abandon(receipt):
                self._follower.forget(batch)
            raise
        return batch


def _results_in_order(batch: Batch, deadline: float | None) -> Iterator[Any]:
    futures = deque(batch.futures)
    try:
        while futures:
            timeout = None if deadline is None else deadline - time.monotonic()
            yield from futures.popleft().result(timeout)
    finally:
        batch.cancel()
